# For the CPU:        docker build -t vidpipe .
# For an NVIDIA GPU:  docker build -t vidpipe --build-arg EXTRA=gpu .
# docs/site.md says how to run it. CUDA comes as Python packages, so both start from the same image.
FROM debian:bookworm-slim
ARG EXTRA=cpu

# OpenCV links against the two libraries.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3-venv libgl1 libglib2.0-0 tzdata \
 && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN python3 -m venv /tmp/uv \
 && /tmp/uv/bin/pip install --no-cache-dir uv \
 && UV_PROJECT_ENVIRONMENT=/opt/vidpipe /tmp/uv/bin/uv sync --project /src --locked --no-dev --no-editable \
    --no-cache --compile-bytecode --python /usr/bin/python3 --extra "$EXTRA" \
 && rm -rf /tmp/uv
# Otherwise each new container would compile the tracker and the kernels again.
RUN /opt/vidpipe/bin/python -P -c "from vidpipe.analytics.kernels import native; native.load()" \
 && /opt/vidpipe/bin/python -P -c "from vidpipe.devices.cpu.kernels import native; native.load()" \
 && /opt/vidpipe/bin/python -P -c "from vidpipe.outputs.video.blur_kernels import native; native.load()" \
 && /opt/vidpipe/bin/python -P -c "from vidpipe.outputs.video.kernels import native; native.load()"
RUN useradd --uid 1000 --groups video --home-dir /data --create-home vidpipe

# Without `video`, NVIDIA's runtime leaves out the libraries of NVDEC.
ENV PATH=/opt/vidpipe/bin:$PATH VIDPIPE_CACHE=/data/.cache NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
USER vidpipe
WORKDIR /data
ENTRYPOINT ["vidpipe"]
CMD ["run"]
