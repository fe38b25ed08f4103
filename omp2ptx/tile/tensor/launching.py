"""Tells the runtime of a schedule's product: its views, its kernels' shapes, and how to pack."""

from __future__ import annotations

from dataclasses import dataclass

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.printer import quote
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region, Routine, Shape, Variant
from omp2ptx.offload.shim.constructs import ConstructWriter, variant_text
from omp2ptx.tile.ir import Machinery, View
from omp2ptx.tile.tensor.cores import Copier

_NAME = "__omp2ptx_product"
_PACK_THREADS = 256  # as device/tiles.c has it


@dataclass
class Description:
    region: Region
    kernels: list[Machinery]  # one for each variant, with the same views but for their boxes
    packer: Variant

    def __call__(self, writer: ConstructWriter) -> str:
        """The declaration of its `struct omp2ptx_product`."""
        first = self.kernels[0]
        views = ",\n".join(self._view(view, writer) for view in first.views)
        takes_maps = int(first.shape.cores.copier is Copier.ENGINE)
        shapes = ", ".join(map(_shape, self.kernels))
        return (
            f"static const struct omp2ptx_product_shape {_NAME}_shapes[] = {{{shapes}}};\n"
            f"static struct omp2ptx_variant {_NAME}_packer = {variant_text(self.packer)};\n"
            f"struct omp2ptx_product {_NAME} = {{{_NAME}_shapes, &{_NAME}_packer, "
            f"{writer.show(first.steps)}, {takes_maps}, {len(first.views)}, {{{views}}}}};\n"
        )

    def _view(self, view: View, writer: ConstructWriter) -> str:
        argument = [capture.variable for capture in self.region.captures].index(view.array)
        flags = "OMP2PTX_VIEW_TF32" if view.type == types.FLOAT else "0"
        flags = "OMP2PTX_VIEW_WRITTEN" if view.written else flags
        counts, strides = (
            ", ".join(map(writer.show, each)) for each in (view.counts, view.strides)
        )
        return (
            f"{{{quote(view.name)}, {argument}, {flags}, {view.type.size}, {len(view.counts)}, "
            f"{writer.show(view.offset)}, {{{counts}}}, {{{strides}}}}}"
        )


def describe(code: DeviceCode, region: Region, kernels: list[Machinery]) -> Description:
    address = tree.Variable("product", types.VOID_POINTER, host_value=f"&{_NAME}")
    region.launch.product = operators.lvalue(address)
    return Description(region, kernels, _packer(code, kernels[0].shape.cores.size))


def _shape(machinery: Machinery) -> str:
    shape = machinery.shape
    boxes = ", ".join(str(view.box_rows) for view in machinery.views)
    numbers = f"{shape.warps * shape.split}, {shape.sum_bytes}, {shape.step_cost}"
    return f"{{{shape.cluster}, {shape.persistent}, {{{boxes}}}, {numbers}}}"


def _packer(code: DeviceCode, size: int) -> Variant:
    """A unit has one for each size of element."""
    function = code.library_function(f"__omp2ptx_pack{size}")
    symbol = next((s for s, kernel in code.kernels.items() if kernel.name == function.name), None)
    if symbol is None:
        symbol = code.symbols.fresh(f"pack{8 * size}", "_")
        parameters = [tree.Variable("argument", type_) for type_ in function.type.parameters]
        code.kernels[symbol] = Routine(
            function.name,
            "the packing of an operand",
            None,
            parameters,
            tree.Evaluate(operators.call(function, [*parameters])),
            is_kernel=True,
            max_threads=_PACK_THREADS,
        )
    return Variant(symbol, code.kernels[symbol], Shape.TILES, _PACK_THREADS)
