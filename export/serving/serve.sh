#!/bin/sh
# Serves the newest numbered version in a folder with the stock TF Serving image, as "seq2seq".
#
#   serve.sh FOLDER                batches requests; for serving_default
#   BATCHING=false serve.sh FOLDER also takes options in each request
#
# TF Serving has no authentication, so the ports are open to this computer only.
set -eu

models=$(CDPATH='' cd -- "${1:?Name the folder that holds the numbered versions.}" && pwd)
here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
if [ -e "$models/saved_model.pb" ]; then
    echo "$models is one version. Name the folder that holds the numbered versions." >&2
    exit 1
fi

set --
if [ "${BATCHING:-true}" = true ]; then
    set -- --enable_batching=true --batching_parameters_file=/config/batching.config
fi

exec docker run --rm --init \
    --publish 127.0.0.1:8500:8500 \
    --publish 127.0.0.1:8501:8501 \
    --volume "$models:/models/seq2seq:ro" \
    --volume "$here/batching.config:/config/batching.config:ro" \
    --env MODEL_NAME=seq2seq \
    "${IMAGE:-tensorflow/serving:latest}" "$@"
