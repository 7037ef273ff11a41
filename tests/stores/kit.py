"""Runs that a test drives by hand, straight on a store."""

from acm_runtime.api.admission import Request, admit
from acm_runtime.journal.history import History
from acm_runtime.machine import events as ev
from acm_runtime.stores import Lease, NewRun, Recorder, RunEntry
from acm_schemas.documents import Capability
from acm_schemas.reading import as_plan_set
from tests.runtime.kit import plan, task

CARD = "4000-1234-5678-9010"
PAY = Capability(name="pay", input_schema={"properties": {"card": {"x-sensitive": True}, "n": {}}})


class Run:
    def __init__(self, store, *tasks, key=None, again=False, started=1000, held=False):
        request = Request(plans=as_plan_set(plan(*tasks or [task("pay")])), context=None, params={})
        admitted = admit(request, {"pay": PAY})
        self.store, self.history = store, History(admitted.data)
        self.id = self.history.run_id
        self.new = NewRun(self.history, admitted.salt, again)
        self.entry = RunEntry(run_id=self.id, key=key, fingerprint="f", plan_id="plan-a", intent="", started=started)
        self.lease = Lease(self.id) if held else None
        store.create(self.entry, self.new, self.lease)
        self.recorder = Recorder(self.history, 1)

    def change(self, *events, taken=()):
        for event in events:
            self.history.advance(event, 5000)
        return self.recorder.change(taken)

    def commit(self, *events, taken=()):
        self.store.commit(self.change(*events, taken=taken), self.lease)
        return self

    def opening(self):
        return self.history.opening([], 5000)

    def start(self):
        return self.commit(*self.opening())

    def returns(self):
        output = self.history.data.values.put({}, {})
        return [ev.Returned(ticket=ticket, output=output) for ticket in self.history.state.pending]

    def end(self):
        return self.start().commit(*self.returns())

    def approval(self, name):
        (wait,) = self.store.waits(self.id, task=name)
        return ev.Reviewed(ticket=wait.ticket, by="ops", decided=1, approved=True, input=wait.command["input"])

    def indexed(self):
        return self.store.entry(self.id)
