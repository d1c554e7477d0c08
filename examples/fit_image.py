"""Undoes a blur by gradient descent: finds the image that a reflect-padded filter was applied to.

Relax differentiates the model, and padsched supplies the pad's gradient and the kernels.
"""

import numpy as np
import padsched.relax
import tvm
from tvm import relax

TARGET = padsched.host_target()
TAPS = np.array([0.125, 0.75, 0.125], "float32")
WEIGHTS = np.outer(TAPS, TAPS)
LEARNING_RATE = 0.5


def sample_image(size: int) -> np.ndarray:
    """Rings on a ramp, with detail right up to the border."""
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    return (0.5 * (np.sin(20 * np.hypot(x, y)) > 0) + 0.25 * (x + 1)).astype("float32")


def blur(image: np.ndarray) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "reflect"), (3, 3))
    return (windows * WEIGHTS).sum(axis=(2, 3))


def loss_and_gradient(shape: tuple[int, ...]) -> tvm.IRModule:
    guess, observed = (relax.Var(n, relax.TensorType(shape, "float32")) for n in ("x", "observed"))
    builder = relax.BlockBuilder()
    with builder.function("loss", [guess, observed]):
        with builder.dataflow():
            padded = relax.op.nn.pad(guess, [0, 0, 0, 0, 1, 1, 1, 1], "reflect")
            blurred = relax.op.nn.conv2d(padded, relax.const(WEIGHTS[None, None]))
            error = builder.emit(blurred - observed)
            loss = builder.emit_output(relax.op.sum(error * error))
        builder.emit_func_output(loss)
    return relax.transform.Gradient("loss", [guess])(builder.get())


def fit(blurred: np.ndarray, steps: int) -> np.ndarray:
    observed = tvm.runtime.tensor(blurred[None, None])
    guess = np.zeros((1, 1, *blurred.shape), "float32")
    pipeline = padsched.relax.pipeline(TARGET)
    executable = tvm.compile(loss_and_gradient(guess.shape), TARGET, relax_pipeline=pipeline)
    differentiate = relax.VirtualMachine(executable, tvm.cpu())["loss_adjoint"]
    for step in range(steps + 1):
        loss, (gradient,) = differentiate(tvm.runtime.tensor(guess), observed)
        guess -= LEARNING_RATE * gradient.numpy()
        if step % 50 == 0:
            print(f"step {step:3}  loss {float(loss.numpy()):.3e}")
    return guess[0, 0]


def main() -> None:
    image = sample_image(128)
    blurred = blur(image)
    fitted = fit(blurred, steps=200)
    print(f"largest error of the blurred image: {np.abs(blurred - image).max():.1e}")
    print(f"largest error of the fitted image:  {np.abs(fitted - image).max():.1e}")


if __name__ == "__main__":
    main()
