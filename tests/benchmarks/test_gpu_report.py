from benchmarks.gpu_report import print_report, run_python


def test_report_names_failures_and_fallbacks_and_continues(capsys):
    fallback = (
        "from warnings import warn; from custom_nets.errors import FallbackWarning;"
        "warn('another category'); warn('out of memory: a | b', FallbackWarning)"
    )
    checks = {
        "first": lambda _: run_python("-c", "raise ValueError('no kernel image')")[0],
        "second": lambda _: run_python("-c", fallback)[1][0],
    }
    assert not print_report(checks)
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [(row[1], row[3]) for row in rows] == [
        ("**failed**", "RuntimeError: ValueError: no kernel image |"),
        ("passed", r"out of memory: a \| b |"),
    ]
