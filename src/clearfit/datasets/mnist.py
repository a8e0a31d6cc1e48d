"""MNIST's 10,000 test images. They are read if at hand, and never downloaded."""

import gzip

import numpy as np

from clearfit.datasets.catalogue import Credit
from clearfit.datasets.downloads import PublishedFile, locate

CREDIT = Credit(
    "MNIST",
    "Yann LeCun, Corinna Cortes and Christopher J. C. Burges",
    None,
    "CC BY-SA 3.0",
    "Derived from NIST data",
)
IMAGES = PublishedFile(
    "mnist/t10k-images-idx3-ubyte.gz",
    "http://yann.lecun.com/exdb/mnist/t10k-images-idx3-ubyte.gz",
    "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
)
LABELS = PublishedFile(
    "mnist/t10k-labels-idx1-ubyte.gz",
    "http://yann.lecun.com/exdb/mnist/t10k-labels-idx1-ubyte.gz",
    "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
)


def load_mnist() -> tuple[np.ndarray, np.ndarray]:
    """Return (10,000, 784) grey levels from 0 to 255, and the digits."""
    pixels, digits = _read_idx(IMAGES, header=16), _read_idx(LABELS, header=8)
    return pixels.reshape(len(digits), -1), digits


def _read_idx(file: PublishedFile, header: int) -> np.ndarray:
    content = gzip.decompress(locate(file, download=False).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)
