"""Schedule a field survey with a small crew and one boat."""

from acm_planner.domains import Expedition
from acm_planner.examples.search.common import arguments, data_or, report, start

SURVEY = {
    "resources": {"crew": 4, "boat": 1},
    "costWeight": 0.5,
    "tasks": [
        {"name": "camp", "methods": [{"name": "pitch", "duration": 2, "uses": {"crew": 3}}]},
        {
            "name": "map_coast",
            "after": ["camp"],
            "methods": [
                {"name": "sail", "duration": 3, "cost": 2, "uses": {"crew": 2, "boat": 1}},
                {"name": "walk", "duration": 9, "uses": {"crew": 1}},
            ],
        },
        {
            "name": "count_birds",
            "after": ["camp"],
            "methods": [
                {"name": "watch", "duration": 6, "uses": {"crew": 2}},
                {"name": "fly_drone", "duration": 2, "cost": 9, "uses": {"crew": 1}},
            ],
        },
        {"name": "sample_water", "methods": [{"name": "dip", "duration": 3, "uses": {"crew": 2, "boat": 1}}]},
        {
            "name": "report",
            "after": ["map_coast", "count_birds", "sample_water"],
            "methods": [{"name": "write", "duration": 1, "uses": {"crew": 1}}],
        },
    ],
}


def main() -> None:
    options = arguments(__doc__, gives_plan=True)
    expedition = Expedition(data_or(SURVEY, options))
    result = expedition.search()
    plans = expedition.to_plan(result)
    for booking in result.best.env.schedule():
        print(f"{booking.start:4g} to {booking.end:<4g} {booking.task} ({booking.method})")
    report(plans, options.output)


if __name__ == "__main__":
    start(main)
