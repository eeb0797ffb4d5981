"""Full-reference image quality metrics: PSNR, SSIM, FSIM and LPIPS."""

from unscatter.metrics.feature_similarity import fsim
from unscatter.metrics.peak_signal import psnr
from unscatter.metrics.perceptual import lpips
from unscatter.metrics.structural import ssim, ssim_terms

__all__ = ["fsim", "lpips", "psnr", "ssim", "ssim_terms"]
