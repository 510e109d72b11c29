"""Numba's pipeline, with one change: loops whose length is not known stay rolled.

The engine's loops are short and its vectors are unrolled already, so LLVM's unrolling only slows them and the compiler.
"""

from typing import Any

from llvmlite import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class _Lower(Lower):
    def post_lower(self) -> None:
        super().post_lower()  # type: ignore[no-untyped-call, unused-ignore]
        hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        loop = ir.MDValue(self.module, [], name=str(len(self.module.metadata)))
        loop.operands = loop, hint  # LLVM wants the node to name itself first
        earlier = set()
        for block in self.function.blocks:
            earlier.add(block)
            if block.is_terminated and any(target in earlier for target in block.terminator.operands):
                block.terminator.set_metadata("llvm.loop", loop)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name = "boundcheck_lowering"
    lowering_class = _Lower


class RolledLoops(CompilerBase):
    def define_pipelines(self) -> Any:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [(_Lowering if kind is NativeLowering else kind, text) for kind, text in pipeline.passes]
        pipeline.finalize()
        return [pipeline]
