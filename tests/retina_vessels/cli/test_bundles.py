from types import SimpleNamespace

import pytest

from retina_vessels.cli import bundles


@pytest.mark.parametrize(
    ("platform", "expected"), [("nt", r'run C:\eyes "my data"'), ("posix", r"run 'C:\eyes' 'my data'")]
)
def test_printed_command_is_quoted_for_platform(platform, expected, monkeypatch):
    monkeypatch.setattr(bundles, "os", SimpleNamespace(name=platform))
    assert bundles.format_command("run", r"C:\eyes", "my data") == expected
