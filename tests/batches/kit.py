"""Tools for a batch, whose failures a test turns on and off."""

from acm_runtime import FatalError
from tests.waiting.kit import TEXT, Shop, takes


class Billing(Shop):
    """A call fails while `(tool, id)` is in `broken`, and its fate is unknown while that is in `lost`."""

    def __init__(self, folder):
        super().__init__(folder)
        self.ids, self.broken, self.lost, self.done = ["a", "b", "c"], set(), set(), []
        listing = takes(ids={"type": "array", "items": TEXT})
        self.read("listing", lambda _: {"ids": list(self.ids)}, input_schema=takes(), output_schema=listing)
        self.add("look", side_effects=False)
        self.add("book", compensation={"capability": "unbook", "input": {"id": "${input.id}"}})
        self.add("unbook")
        self.add("send")

    def add(self, name, **contract):
        def call(arguments):
            if (name, arguments["id"]) in self.broken:
                raise FatalError(f"{arguments['id']} is broken")
            if (name, arguments["id"]) in self.lost:
                raise ConnectionError("no answer")
            self.done.append((name, arguments["id"]))
            return {"ref": f"{name}-{len(self.done)}"}

        self.write(name, call, **{"input_schema": takes(id=TEXT), "output_schema": takes(ref=TEXT)} | contract)

    def mend(self):
        """From here on nothing fails, and only the new calls are listed."""
        for kept in (self.broken, self.lost, self.done, self.calls):
            kept.clear()

    def retry(self, result, **keywords):
        return self.do("retry", result.run_id, **keywords)

    def decide(self, verb, result, task=None, **keywords):
        self.do(verb, result.run_id, task or result.waiting[0].task, by="ada", **keywords)
        return self.resume(result)
