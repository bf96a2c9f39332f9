"""Compile the Triton kernels without a GPU, and count their instructions.

Usage: python -m benchmarks.instructions [COMPUTE_CAPABILITY [DTYPE [STATE_COUNT]]], by default 90 bf16 16.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from custom_nets.ops.scan import gpu_kernels as kernels
from custom_nets.ops.scan.gpu import LAUNCH_OPTIONS, STEPS, WARP

type Constants = dict[str, int | None]

KERNELS: dict[str, tuple[triton.JITFunction, Constants]] = {
    "segment ends": (kernels.scan_forward_kernel, {"REVERSE": False, "Y": None, "CHECKPOINTS": None}),
    "segment ends, reverse": (kernels.scan_forward_kernel, {"REVERSE": True, "Y": None, "CHECKPOINTS": None}),
    "forward": (kernels.scan_forward_kernel, {"REVERSE": False, "CHECKPOINTS": None}),
    "forward with checkpoints": (kernels.scan_forward_kernel, {"REVERSE": False}),
    "backward": (kernels.scan_backward_kernel, {}),
}
ACTIVATION_ARGUMENTS = ("X", "DT", "Y", "DY", "DX", "DDT", "DBC")
POINTER_ALIGNMENT = 16  # bytes
INSTRUCTION_PATTERN = r"/\*([0-9a-f]{4,})\*/\s+(?:@!?U?P\d\s+)?(\w+)([^;]*);"  # address, opcode, operands


def _disassemble_kernel(kernel: triton.JITFunction, constants: Constants, capability: int, dtype: str) -> str:
    argument_types = {
        **dict.fromkeys(ACTIVATION_ARGUMENTS, f"*{dtype}"),
        **dict.fromkeys(kernels.SIZE_ARGUMENTS, "i32"),
        "ROUTES": "*i32",
        "CHECKPOINTS": "*bf16" if dtype == "bf16" else "*fp32",
        **dict.fromkeys(constants, "constexpr"),
    }
    signature = {name: argument_types.get(name, "*fp32") for name in kernel.arg_names}
    attributes = {
        (index,): [["tt.divisibility", POINTER_ALIGNMENT]]
        for index, (name, argument_type) in enumerate(signature.items())
        if argument_type.startswith("*") and name not in kernels.UNALIGNED_ARGUMENTS
    }
    source = ASTSource(kernel, signature, constants, attributes)
    compiled = triton.compile(source, GPUTarget("cuda", capability, WARP), LAUNCH_OPTIONS)
    with TemporaryDirectory() as directory:
        cubin_path = Path(directory, "kernel.cubin")
        cubin_path.write_bytes(compiled.asm["cubin"])
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "-sass", cubin_path]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _count_main_loop_opcodes(assembly: str) -> Counter[str]:
    """Count the opcodes of the main loop, which is spanned by the longest backward branch."""
    instructions = [
        (int(address, 16), opcode, operands) for address, opcode, operands in re.findall(INSTRUCTION_PATTERN, assembly)
    ]
    branches = [
        (int(operands.split("0x")[-1], 16), address)
        for address, opcode, operands in instructions
        if opcode == "BRA" and "0x" in operands
    ]
    loop_start, loop_end = max(branches, key=lambda branch: branch[1] - branch[0])
    return Counter(opcode for address, opcode, _ in instructions if loop_start <= address <= loop_end)


def main(capability: str = "90", dtype: str = "bf16", state_count: str = "16") -> None:
    """Print each kernel's register usage, and its instruction count per update of one state."""
    for title, (kernel, constants) in KERNELS.items():
        assembly = _disassemble_kernel(kernel, {**constants, "N": int(state_count)}, int(capability), dtype)
        opcodes = _count_main_loop_opcodes(assembly)
        usage = re.findall(r"REG:\d+ STACK:\d+", assembly)[0]
        count_per_update = opcodes.total() / STEPS / int(state_count)
        print(f"{title}: {usage}; {count_per_update:.1f} per update; {opcodes['BAR']} barriers", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
