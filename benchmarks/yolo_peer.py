"""The usual do-it-yourself tracker: a YOLO export on every fifth frame, and ByteTrack. It measures no speed.

It runs in an environment of its own, after `pip install trackers onnxruntime`:

python benchmarks/yolo_peer.py VIDEO YOLO.onnx
"""

import sys

import cv2
import onnxruntime
import supervision
import trackers

EVERY = 5
LEAST_SCORE = 0.25

session = onnxruntime.InferenceSession(sys.argv[2])
picture_input = session.get_inputs()[0]
tracker = trackers.ByteTrackTracker()
video = cv2.VideoCapture(sys.argv[1])
number = 0
while video.grab():
    if number % EVERY == 0:
        planes = cv2.dnn.blobFromImage(video.retrieve()[1], 1 / 255, picture_input.shape[:1:-1], swapRB=True)
        cells = session.run(None, {picture_input.name: planes})[0][0]
        scores = cells[4:].max(0)
        kept = scores > LEAST_SCORE
        boxes = supervision.xcycwh_to_xyxy(cells[:4, kept].T)
        tracker.update(supervision.Detections(boxes, confidence=scores[kept]).with_nms(class_agnostic=True))
    number += 1
