# Every setting, at its default. The commands read ./pipeline.yaml, or the file that --config names.
# The variable VIDPIPE_<KEY> overrides a key, and the flag of the same name overrides both.
version: 1

# What to find
model: auto             # A card's name, a card or .onnx file, or hf:owner/repo/file.onnx; auto is the default card.
score: 0.5              # Boxes from this score up are drawn, and written as `detections`.
weak_score: 0.1         # Boxes from this score up to `score` are written as `weak`.
classes: all            # Keep only these labels, such as person,car.
roi: all                # Detect only in left,top,right,bottom: from 0 to 1 or, if any is over 1, in pixels.
tiles: none             # Also detect in overlapping tiles, for small objects: auto, or columns and rows such as 3x2.
crop_model: none        # The card of a classifier or an embedding model, to run on each box.
crop_classes: auto      # The labels whose boxes `crop_model` gets; auto is its card's, or else all.
crop_all: false         # With tracks, run `crop_model` in every frame, and not a few times for each object.

# What to write
output: []              # Files, whose extensions pick their formats, or - for stdout.
format: auto            # The format of results; auto goes by the extension.
events: none            # A JSON Lines file of crossings, zone visits, alerts and outages.
counts: none            # A CSV file of counts for each interval.
objects: none           # A .jsonl, .csv or .parquet file with a record for each track. It turns on `track`.
thumbnails: none        # A folder for a picture of each event.
report: none            # A JSON file of the run's placement, speed and ledger.
blur: none              # Hide objects with these labels in every picture. One that is missed is not hidden.
draw: true              # Draw boxes, trails, lines and tallies on pictures; --no-draw leaves only the blur.
encoder: auto           # What encodes annotated video: x264 or nvenc; auto takes NVENC if it passes a short check.
video_crf: 23           # The quality of annotated video, from 1 (best) to 51.
video_preset: veryfast  # The x264 preset; slower ones make smaller files.

# Which frames
every: 1                # Detect every Nth frame.
fps: all                # Detect at most this many frames per second of video.
keyframes: false        # Detect keyframes only.
motion: false           # Skip the model while the picture does not change, and reuse the last boxes.
motion_threshold: 10    # With `motion`, the least change that counts, in grey levels of 255; noise raises it.
motion_refresh: 5s      # With `motion`, detect at least this often, changed or not.
start: 0                # Start this long after the first frame: seconds, or [hours:]minutes:seconds.
end: none               # Stop before this time.
allow_playlists: false  # Let a local playlist or concat list open the files and addresses that it names.

# Tracks and counts
track: false            # Give boxes ids. Lines, zones, alerts and blur turn this on.
track_score: auto       # A box from this score up may start a track; auto is `score`.
track_keep: 2s          # How long a lost track is waited for; ten times as long if it stood still.
link: false             # Track with hindsight: join broken tracks, fill short gaps, and give each track one class.
groups: {}              # Classes that are tracked and counted as one, as in {vehicle: [car, truck, bus]}.
ignore: []              # Polygons of [x, y] points, from 0 to 1. A box whose foot is in one is dropped.
lines: {}               # By name, as in {door: [[0.5, 1], [0.5, 0]]}. `in` is left to right, looking from the first point.
zones: {}               # Polygons by name, as in {yard: [[0, 0], [1, 0], [1, 0.5]]}.
margin: 0.02            # How far past a line or a zone's edge counts, as a share of the shorter side.
ground: none            # For speeds: {points: [the four corners of a rectangle on the ground], metres: [its two sides]}.
speed_unit: km/h        # The unit of speeds: km/h or mph.
interval: 15m           # The length of a row of counts.
start_time: auto        # When a file's first frame was recorded, as 2026-05-01T08:00; auto reads its name, then its metadata.
timezone: local         # A name such as Europe/Paris, or an offset such as UTC+2: for counts, and start times with no offset.

# Watching
show: auto              # Open a window, which q closes; auto does for a webcam, if nothing else is asked for.
web: false              # Serve a page with every source, /metrics and /healthz.
web_address: 8080       # A port on loopback, or HOST:PORT, which needs `web_token`.
web_token: none         # What a browser or scraper must present; best set as VIDPIPE_WEB_TOKEN.
web_hosts: none         # Other names that the page is reached by, as behind a proxy.

# Alerts
alerts: {}              # Rules by name, with classes, zone or line, direction, min_dwell, min_size, hours and cooldown.
alert_folder: auto      # For alerts' snapshots and clips; auto is ./alerts, and none from Python.
pre_roll: 5s            # How long before its alert a camera's clip starts.
post_roll: 10s          # How long after its alert a camera's clip ends.
clip_sound: true        # Keep the camera's sound in clips.
webhook: none           # An http(s) address that each event is posted to.
mqtt: none              # Where each event is published: mqtt(s)://[user:password@]host[:port][/topic].
publish: all            # What the webhook and the broker get: all events, or alerts and outages.
home_assistant: false   # Make each camera a device of Home Assistant's, through the `mqtt` broker.
discovery_prefix: homeassistant # Home Assistant's MQTT discovery prefix.

# Cameras
sources: {}             # By name: an address, or `url` with `user`, `password` and settings of its own.
reload: false           # Apply changes to the settings file while running: cameras, shapes and rules.
max_age: auto           # A live frame that has waited longer is dropped; auto is 1s, and no limit for stdin.
processes: auto         # How many processes the cameras are shared among; auto is 1, or more for over 48 cameras on a large GPU.
timeout: 5s             # A camera that sends no picture for this long is down.
transport: tcp          # How RTSP is carried: tcp or udp.
ca_file: none           # A PEM file of the authority that signed a camera's, broker's or webhook's TLS certificate.
insecure: false         # Accept any TLS certificate, such as a camera's self-signed one.
camera_size: auto       # A webcam's picture size, such as 1280x720.
camera_rate: auto       # A webcam's frames per second.
camera_format: auto     # A webcam's pixel format, such as mjpeg or yuyv422.
realtime: false         # Play files at their own speed, as cameras.
loop: false             # Play files as cameras, again and again.
roll: none              # Start new live result and video files this often, such as 10m.
max_disk: none          # Delete the oldest of those files to keep under this size, such as 50GB.

# How the model is read
labels: auto            # A text file with one class name on each line; auto takes the model's own.
input_size: auto        # Width and height, such as 640x384, for a model that accepts other sizes than its card's.
nms_iou: auto           # A better box of the same class suppresses above this overlap; 1 turns NMS off.
max_boxes: auto         # The most boxes kept for one picture or tile.

# Where to run
device: auto            # Where the model runs: cpu or cuda:N; auto takes a GPU if there is one, and fails if it is unusable.
runtime: auto           # fused (vidpipe's GPU kernels), openvino (CPU) or onnxruntime; auto takes the fastest that fits.
precision: auto         # fp32, fp16 (GPU), bf16 or int8 (CPU); auto is fp16 or bf16 where that passes its check.
calibration: auto       # A video or a folder of images to calibrate int8 on; auto takes the files of the run.
batch_size: auto        # Pictures per model call; auto is up to 64 on a GPU and 1 on the CPU.
decoder: auto           # nvdec or cpu; auto takes NVDEC where it works, and says why where it does not.
decoders: auto          # How many parts are decoded at once; 1 decodes in sequence.
