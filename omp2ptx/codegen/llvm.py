"""Drives LLVM through llvmlite: parsing, optimising and writing PTX."""

from __future__ import annotations

from functools import cache
from typing import Any, TypeAlias

from llvmlite import binding

from omp2ptx.codegen.ir import TRIPLE
from omp2ptx.codegen.narrow_stores import mask_sources
from omp2ptx.codegen.wrapped_indices import hide_extensions

ModuleRef: TypeAlias = Any

# For `ldmatrix`, and for `wgmma` of a signed byte by an unsigned one.
_TENSOR_VERSIONS = {"sm_75": "+ptx65", "sm_90a": "+ptx84"}


@cache
def _initialize() -> None:
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    # Without this, libdevice's square roots are approximate.
    binding.set_option("", "-nvvm-reflect-add=__CUDA_PREC_SQRT=1")


def _machine(architecture: str, features: str = "") -> Any:
    _initialize()
    target = binding.Target.from_triple(TRIPLE)
    return target.create_target_machine(cpu=architecture, features=features, opt=3)


def parse(text: str) -> ModuleRef:
    module = binding.parse_assembly(text)
    module.verify()
    return module


def parse_bitcode(data: bytes) -> ModuleRef:
    return binding.parse_bitcode(data)


def drop_unused(module: ModuleRef, architecture: str) -> None:
    passes = binding.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, _pass_builder(architecture))


def optimize(module: ModuleRef, architecture: str) -> None:
    builder = _pass_builder(architecture)
    builder.getModulePassManager().run(module, builder)


def emit_ptx(module: ModuleRef, architecture: str) -> str:
    """At the architecture's first version of PTX, unless its tensor cores need a later one."""
    features = _TENSOR_VERSIONS.get(architecture, "")
    text = str(module)
    if (mended := hide_extensions(text)) != text:
        module = binding.parse_assembly(mended)
    return mask_sources(str(_machine(architecture, features).emit_assembly(module)))


def _pass_builder(architecture: str) -> Any:
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    return binding.create_pass_builder(_machine(architecture), options)
