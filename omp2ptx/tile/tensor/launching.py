"""Tells the runtime of a schedule's product: its views, its kernels' shapes, and how to pack."""

from __future__ import annotations

from dataclasses import dataclass

from omp2ptx.frontend import operators, tree, types
from omp2ptx.frontend.printer import quote
from omp2ptx.offload.device_code import DeviceCode
from omp2ptx.offload.model import Region, Variant
from omp2ptx.offload.shim.constructs import ConstructWriter, variant_text
from omp2ptx.tile.ir import Machinery, View
from omp2ptx.tile.tensor import packing
from omp2ptx.tile.tensor.cores import Copier

_NAME = "__omp2ptx_product"


@dataclass
class Description:
    region: Region
    kernels: list[Machinery]  # one for each variant, with the same views but for their boxes
    packer: Variant
    makers: list[Variant]  # for each view that has a recipe

    def __call__(self, writer: ConstructWriter) -> str:
        """The declaration of its `struct omp2ptx_product`."""
        first = self.kernels[0]
        makers = iter(range(1, len(self.makers) + 1))
        views = ",\n".join(
            self._view(view, f"&{_NAME}_packers[{next(makers) if view.recipe else 0}]", writer)
            for view in first.views
        )
        packers = ", ".join(map(variant_text, [self.packer, *self.makers]))
        takes_maps = int(first.shape.cores.copier is Copier.ENGINE)
        shapes = ", ".join(map(_shape, self.kernels))
        return (
            f"static const struct omp2ptx_product_shape {_NAME}_shapes[] = {{{shapes}}};\n"
            f"static struct omp2ptx_variant {_NAME}_packers[] = {{{packers}}};\n"
            f"struct omp2ptx_product {_NAME} = {{{_NAME}_shapes, "
            f"{writer.show(first.steps)}, {takes_maps}, {len(first.views)}, {{{views}}}}};\n"
        )

    def _view(self, view: View, packer: str, writer: ConstructWriter) -> str:
        passed = [capture.variable for capture in self.region.captures]
        argument = passed.index(view.array) if view.array else 0
        flags = "OMP2PTX_VIEW_TF32" if view.type == types.FLOAT else "0"
        flags = "OMP2PTX_VIEW_WRITTEN" if view.written else flags
        flags += " | OMP2PTX_VIEW_COMPUTED" * bool(view.recipe)
        counts, strides = (
            ", ".join(map(writer.show, each)) for each in (view.counts, view.strides)
        )
        return (
            f"{{{quote(view.name)}, {packer}, {argument}, {flags}, {view.type.size}, "
            f"{len(view.counts)}, {writer.show(view.offset)}, {{{counts}}}, {{{strides}}}}}"
        )


def describe(
    code: DeviceCode, region: Region, kernels: list[Machinery], makers: list[Variant]
) -> Description:
    address = tree.Variable("product", types.VOID_POINTER, host_value=f"&{_NAME}")
    region.launch.product = operators.lvalue(address)
    return Description(region, kernels, packing.copier(code, kernels[0].shape.cores.size), makers)


def _shape(machinery: Machinery) -> str:
    shape = machinery.shape
    boxes = ", ".join(str(view.box_rows) for view in machinery.views)
    numbers = f"{shape.warps * shape.split}, {shape.sum_bytes}, {shape.step_cost}"
    return f"{{{shape.cluster}, {shape.persistent}, {{{boxes}}}, {numbers}}}"
