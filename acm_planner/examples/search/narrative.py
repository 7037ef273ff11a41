"""Find the best way through a branching story."""

from acm_planner.domains import Narrative
from acm_planner.examples.search.common import arguments, data_or, start

STORY = {
    "passages": [
        {
            "id": "dusk",
            "text": "The keeper climbed the lighthouse at dusk. Far out, a boat turned for the harbour.",
            "characters": {"keeper": {"brave": True}},
            "next": ["storm", "supper"],
        },
        {"id": "supper", "text": "There was soup. There was more soup.", "next": ["storm", "morning"]},
        {
            "id": "storm",
            "text": "A sudden storm put out the lighthouse lamp. Dark. The keeper could not see the boat.",
            "next": ["fire", "cellar"],
        },
        {
            "id": "cellar",
            "text": "The keeper hid in the cellar until the storm had passed.",
            "characters": {"keeper": {"brave": False}},
            "next": ["morning"],
        },
        {
            "id": "fire",
            "text": "Desperate, the keeper burned the chairs on the lighthouse roof, and the boat saw fire.",
            "establishes": ["signal"],
            "next": ["morning"],
        },
        {
            "id": "morning",
            "text": "By morning the boat lay safe in the harbour. Its crew brought the keeper four new chairs.",
            "assumes": ["signal"],
        },
    ]
}


def main() -> None:
    story = Narrative(data_or(STORY, arguments(__doc__))).search().best.env
    print(story.text(), end="\n\n")
    print(", ".join(f"{name} {score:.2f}" for name, score in story.scores().items()))


if __name__ == "__main__":
    start(main)
