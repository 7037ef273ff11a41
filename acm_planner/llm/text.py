"""A model as a plain function from a prompt to text, which is what the search library takes."""

from dataclasses import replace

from acm_planner.llm.exchange import Request
from acm_planner.llm.session import open_session
from acm_planner.llm.settings import Model, as_model
from acm_planner.llm.structured import reply_room, without_thinking
from acm_schemas.events import OnEvent


class TextModel:
    """`await TextModel("ollama:NAME")(prompt)` is the reply. Each call has the model's limits to itself.

    It raises `ModelError` when the model fails.
    """

    def __init__(
        self, model: str | Model, *, base_url: str | None = None, seed: int = 0, on_event: OnEvent | None = None
    ) -> None:
        self._model = as_model(model, base_url)
        self._seed = seed
        self._on_event = on_event

    async def __call__(self, prompt: str, temperature: float | None = None) -> str:
        model = self._model if temperature is None else replace(self._model, temperature=temperature)
        async with open_session(model, seed=self._seed, on_event=self._on_event) as session:
            reply = await session.ask(Request("text", "", prompt, reply_room(session, model.reply_tokens)))
        return without_thinking(reply.text)
