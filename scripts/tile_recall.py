"""What tiles do for small people: recall and precision on a video that has MOTChallenge labels."""

import argparse

import numpy as np

import vidpipe
from vidpipe.devices.cpu.boxes import overlaps

SMALL = 80  # pixels of height


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video")
    parser.add_argument("truth", help="gt.txt, whose frame n is the video's frame n - 1")
    parser.add_argument("--model")
    parser.add_argument("--every", type=int, default=5)
    arguments = parser.parse_args()
    truth = np.loadtxt(arguments.truth, delimiter=",")
    truth = truth[truth[:, 6] == 1]

    print(f"tiles   recall   under {SMALL} px   precision")
    for tiles in ("none", "2x2", "auto"):
        hits, heights, claimed = [], [], 0
        settings = {"model": arguments.model, "every": arguments.every, "tiles": tiles, "classes": "person"}
        for result in vidpipe.detect(arguments.video, **settings):
            people = truth[truth[:, 0] == result.frame + 1, 2:6]
            shared, union = overlaps(result.boxes, np.hstack([people[:, :2], people[:, :2] + people[:, 2:]]))
            found = np.zeros(len(people), bool)
            for iou in shared / union:  # best box first; each takes one person, at IoU 0.5
                if (free := np.where(found, 0, iou)).max(initial=0) >= 0.5:
                    found[free.argmax()] = True
            hits += found.tolist()
            heights += people[:, 3].tolist()
            claimed += len(result)
        small = np.array(hits)[np.array(heights) < SMALL]
        print(f"{tiles:<5}{np.mean(hits):>9.1%}{small.mean():>14.1%}{sum(hits) / max(claimed, 1):>12.1%}")


if __name__ == "__main__":
    main()
