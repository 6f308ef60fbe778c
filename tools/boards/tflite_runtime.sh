#!/bin/sh
# Runs the demo, and so every model, on tflite_runtime 2.14 in place of LiteRT. That needs Python 3.11 and NumPy 1.
set -eu
cd "$(dirname "$0")/../.."
home=${XDG_CACHE_HOME:-$HOME/.cache}/aisled/tflite-runtime
python3.11 -m venv "$home"
"$home/bin/pip" install --quiet -e . tflite-runtime==2.14.0 'numpy<2'
"$home/bin/pip" uninstall --quiet -y ai-edge-litert
"$home/bin/aisled" bench --seconds 0
"$home/bin/aisled" demo --replay
