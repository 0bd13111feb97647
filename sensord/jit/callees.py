"""A kernel as other kernels call it. Each of them takes a copy of its optimised code.

Numba would also give it a wrapper for Python, and turn it into machine code that never runs. The
two are a fifth of the time that compiling takes. The price is that no kernel can call itself.
"""

from collections.abc import Callable, Mapping
from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher


def callee(function: Callable[..., Any], options: Mapping[str, object]) -> CPUDispatcher:
    options = {**options, "no_cpython_wrapper": True}
    return CPUDispatcher(function, targetoptions=options, pipeline_class=_Compiler)


class _Compiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _finalize_final_module(self) -> None:
        """The engine is given only the pointers to environments, which Numba goes on to set."""
        names = (variable.name for variable in self._final_module.global_variables)
        lines = [f'@"{name}" = common global i8* null' for name in names if "NumbaEnv" in name]
        empty = self._codegen._create_empty_module(self.name)
        self._codegen._add_module(binding.parse_assembly("\n".join([str(empty), *lines])))
        self._finalized = True
