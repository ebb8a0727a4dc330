"""How rough the ground is from one cell to the next."""

import numpy as np

from lsscloud.kernels.compiling import kernel

#: Cells along the side of a block.
BLOCK = 4


@kernel
def sum_blocks(elevation: np.ndarray, bends: np.ndarray, rises: np.ndarray) -> None:
    """Each block's mean absolute second difference, both axes together, and mean rise a cell.

    `elevation` has a halo of one cell. A block that touches nodata gets NaN.
    """
    width, two = elevation.shape[1] - 2, np.float32(2)
    bend, rise = np.empty(width, np.float32), np.empty(width, np.float32)
    for block_row in range(bends.shape[0]):
        bend[:] = rise[:] = 0
        for row in range(BLOCK * block_row, BLOCK * block_row + BLOCK):
            above, here, below = elevation[row, 1:], elevation[row + 1], elevation[row + 2, 1:]
            for left in range(width):
                west, centre, east = here[left], here[left + 1], here[left + 2]
                north, south = above[left], below[left]
                bend[left] += abs(west + east - two * centre) + abs(north + south - two * centre)
                across, down = east - west, north - south
                rise[left] += np.sqrt(across * across + down * down)
        for block in range(bends.shape[1]):
            bent = risen = np.float32(0)
            for column in range(BLOCK):
                bent += bend[np.uintp(BLOCK * block + column)]
                risen += rise[np.uintp(BLOCK * block + column)]
            bends[block_row, block] = bent / BLOCK**2
            rises[block_row, block] = risen / (2 * BLOCK**2)
