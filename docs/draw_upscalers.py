"""Draw one crop of each upscaler's result."""

from pathlib import Path

from matplotlib.figure import Figure

import unscatter
from unscatter.evaluation.demo import PHOTOGRAPH_PATH
from unscatter.evaluation.protocols import make_downscaled_pair
from unscatter.io.images import read_image
from unscatter.methods import SHIPPED_UPSCALERS, UPSCALERS

if __name__ == "__main__":
    target, source = make_downscaled_pair(read_image(PHOTOGRAPH_PATH).pixels, 4)
    methods = *UPSCALERS, *SHIPPED_UPSCALERS, "default", "best"
    images = {method: unscatter.upscale(source, 4, method=method) for method in methods}
    figure = Figure((10, 6.6), layout="constrained")
    panels = (images | {"original": target}).items()
    for axes, (title, image) in zip(figure.subplots(3, 5).flat, panels, strict=True):
        axes.imshow(image[40:200, 150:310], interpolation="nearest")
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(Path(__file__).parent / "images/upscalers.webp", pil_kwargs={"quality": 92})
