# Every setting, at its default. `vidpipe run` reads ./pipeline.yaml, or the file that --config names.
# The variable VIDPIPE_<KEY> overrides a key, and the flag of the same name overrides both.
version: 1

# What to find
model: auto             # a card's name, a card or .onnx file, or hf:owner/repo/file.onnx; auto is the default card
score: 0.5              # boxes from this score up are drawn and written as `detections`
weak_score: 0.1         # boxes from this score up to `score` are written as `weak`
classes: all            # or a list of labels, such as [person, car]
labels: auto            # or a text file with one class name on each line; auto takes the model's own
input_size: auto        # or WIDTHxHEIGHT, for a model that accepts other sizes than its card's
nms_iou: auto           # a better box of the same class suppresses above this overlap; 1 turns NMS off
max_boxes: auto         # the most boxes kept for one picture or tile

# Where to look
roi: all                # or [left, top, right, bottom], as shares from 0 to 1 or, if any is over 1, in pixels
tiles: none             # auto or COLUMNSxROWS: also detect in overlapping tiles, for small objects

# Where to run
device: auto            # auto, cpu or cuda:N; auto takes a GPU if there is one, and fails if it is unusable
runtime: auto           # on a GPU: fused (vidpipe's kernels) or onnxruntime; auto takes fused where it fits
precision: auto         # fp16 or fp32; auto is fp16 on a GPU, if it passes its check, and fp32 on the CPU
batch_size: auto        # pictures per model call; auto is up to 32 on a GPU and 1 on the CPU
decoder: auto           # nvdec or cpu; auto takes NVDEC where it works, and says why where it does not
decoders: auto          # how many parts are decoded at once; 1 decodes in sequence

# Which frames
every: 1                # detect every Nth frame
fps: all                # or at most this many frames per second of video
keyframes: false        # detect keyframes only
start: 0                # seconds, or [hours:]minutes:seconds, from the first frame
end: none               # stop before this time

# What to write
output: []              # .jsonl, .mp4, .jpg, .png or -; empty writes <name>.detections.jsonl and <name>.annotated.mp4
report: none            # a .json file for the run's placement, speed and ledger
show: false             # open a window with the latest frame
video_crf: 23           # quality of the annotated video, from 1 (best) to 51
video_preset: veryfast  # x264 preset; slower ones make smaller files
