"""A network small enough for the demo."""

from torch import Tensor, nn

from tood_bench.networks.network import Backbone
from tood_bench.settings import Settings


class ConvNet(Backbone):
    """Three convolutions with batch norm, then average pooling."""

    width = 64
    is_foldable = True

    def __init__(self, settings: Settings, image_size: int) -> None:
        super().__init__(settings, image_size)
        self.layers = nn.Sequential()
        for inputs, outputs, stride in ((3, 16, 1), (16, 32, 2), (32, self.width, 2)):
            convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
            self.layers.extend([convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)])

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images).float().mean((2, 3))
