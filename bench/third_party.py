"""Models from other libraries, each as a module from one tensor to one tensor."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from bench import real_models
from bench.torch_filters import filters

PRETRAINED = "microsoft/resnet-50"


class _Calling(nn.Module):
    def __init__(self, call: Callable[..., torch.Tensor], *parts: Any) -> None:
        super().__init__()
        self.call, self.parts = call, nn.ModuleList(parts)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.call(x, *self.parts)


def _encodec() -> nn.Module:
    from transformers import EncodecConfig, EncodecModel

    return EncodecModel(EncodecConfig()).encoder


def _mimi() -> nn.Module:
    from transformers.models.mimi.modeling_mimi import MimiConfig, MimiEncoder

    return MimiEncoder(MimiConfig())


def _swin2sr() -> nn.Module:
    from transformers import Swin2SRConfig, Swin2SRForImageSuperResolution

    config = Swin2SRConfig(embed_dim=60, depths=[2], num_heads=[6], upsampler="pixelshuffledirect")
    model = Swin2SRForImageSuperResolution(config)
    # transformers gives this layer the size from before the pad, and fails wherever they differ.
    model.swin2sr.patch_unembed.register_forward_pre_hook(
        lambda _, given: (given[0], [size + -size % config.window_size for size in given[1]])
    )
    return _Calling(lambda x, model: model(x)[0], model)


def _video_block() -> nn.Module:
    from diffusers.models.autoencoders.autoencoder_kl_hunyuan_video import (
        HunyuanVideoResnetBlockCausal3D,
    )

    return HunyuanVideoResnetBlockCausal3D(64, 64)


def _ltx_block() -> nn.Module:
    """It repeats the first frame with `cat`."""
    from diffusers.models.autoencoders.autoencoder_kl_ltx import LTXVideoResnetBlock3d

    return LTXVideoResnetBlock3d(64, 64)


def _antialiased_snake() -> nn.Module:
    """BigVGAN's activation: a transposed filter, a sine, and a strided filter."""
    from transformers.models.qwen2_5_omni import modeling_qwen2_5_omni as omni

    return omni.Qwen2_5OmniAntiAliasedActivation1d(omni.Qwen2_5OmniSnakeBeta(64))


def _log_mel() -> nn.Module:
    """Whisper's filter bank, on an STFT whose frames are centred by a reflect pad."""
    from transformers import WhisperFeatureExtractor

    bank = torch.from_numpy(WhisperFeatureExtractor().mel_filters).float().T.contiguous()
    window = torch.hann_window(400)

    def log_mel(x: torch.Tensor) -> torch.Tensor:
        padded = nn.functional.pad(x, (200, 200), "reflect")[0]
        spectrum = torch.stft(padded, 400, 160, window=window, center=False, return_complex=True)
        return (bank @ spectrum.abs() ** 2).clamp(min=1e-10).log10()

    return _Calling(log_mel)


def _pretrained() -> nn.Module:
    """Its convolutions are switched from zero padding to reflect."""
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained(PRETRAINED)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d) and any(layer.padding):
            layer.padding_mode = "reflect"
    return _Calling(lambda x, model: model(x)[0], model)


_OTHERS = {
    "EnCodec encoder": _encodec,
    "Mimi encoder": _mimi,
    "Swin2SR": _swin2sr,
    "HunyuanVideo block": _video_block,
    "LTX-Video block": _ltx_block,
    "BigVGAN activation": _antialiased_snake,
    "CycleGAN": lambda: real_models.image_generator(32),
    "MelGAN": lambda: real_models.vocoder(16),
    "log-mel": _log_mel,
    "ResNet-50": _pretrained,
}


def create(name: str) -> nn.Module:
    """With the same weights in every process."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = _OTHERS[name]() if name in _OTHERS else _Calling(filters()[name])
        return model.eval().requires_grad_(False)
