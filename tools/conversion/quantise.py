"""ONNX to full-int8 TFLite. This script runs in the converter's own environment, in a folder that holds its inputs."""

from pathlib import Path

import numpy as np
import onnx
import onnx2tf
import tensorflow as tf

# onnx2tf downloads this file unless it is there. It only uses it to check layouts.
np.save("calibration_image_sample_data_20x128x128x3_float32.npy", np.random.rand(20, 128, 128, 3).astype(np.float32))
model = onnx2tf.convert("model.onnx", disable_model_save=True, not_use_onnxsim=True, verbosity="error")
names = [output.name for output in onnx.load("model.onnx").graph.output]


@tf.function(input_signature=[tf.TensorSpec(model.inputs[0].shape, name="image")])
def named_outputs(image: tf.Tensor) -> dict[str, tf.Tensor]:
    return dict(zip(names, tf.nest.flatten(model(image)), strict=True))


converter = tf.lite.TFLiteConverter.from_concrete_functions([named_outputs.get_concrete_function()], model)
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: ([image[None].astype(np.float32) / 255] for image in np.load("samples.npy"))
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
# With unsigned pixels, the runtime would spend up to a quarter of a model's time on changing their sign.
converter.inference_input_type = tf.int8
converter.inference_output_type = tf.int8
Path("model.tflite").write_bytes(converter.convert())
