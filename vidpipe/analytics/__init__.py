"""Tracks, lines, zones and counts: functions of detections and time. Knows no video and no model."""
