"""Result files, drawing, annotated video and the window."""
