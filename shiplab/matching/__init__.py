"""From a mask to a heading: MS-SSIM search, learned scale weights and the pose fit."""
