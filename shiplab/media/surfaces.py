"""What a pixel shows once the ships are taken away, as renders, labels and the detector number it."""

WATER, LAND, SKY = 0, 1, 2
