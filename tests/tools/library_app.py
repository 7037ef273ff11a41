"""A FastAPI app that knows nothing of us. Its own description is the source of tools."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, Response, UploadFile
from pydantic import BaseModel

KEY = "library-key-0123"


class Loan(BaseModel):
    id: int
    reader: str
    due: date
    fine: Decimal | None = None


class Listing(BaseModel):
    loans: list[Loan]
    next: int | None


class Change(BaseModel):
    reader: str = "nobody"
    fine: Decimal | None = None


class Section(BaseModel):
    name: str
    shelves: list["Section"] = []


def signed_in(x_api_key: Annotated[str, Header()]):
    if x_api_key != KEY:
        raise HTTPException(401, f"{x_api_key} is not a key.")


def make_app():
    app = FastAPI(dependencies=[Depends(signed_in)], generate_unique_id_function=lambda route: route.name)
    loans = {n: Loan(id=n, reader=f"reader{n}", due=date(2030, 1, n)) for n in range(1, 6)}
    app.state.seen = seen = []

    @app.get("/loans")
    def list_loans(start: Annotated[int, Query(alias="from")] = 0) -> Listing:
        return Listing(
            loans=list(loans.values())[start : start + 2], next=start + 2 if start + 2 < len(loans) else None
        )

    @app.patch("/loans/{loan_id}")
    def change_loan(loan_id: int, change: Change) -> Loan:
        seen.append(("change", loan_id, change.model_dump(exclude_unset=True)))
        return loans[loan_id].model_copy(update=change.model_dump(exclude_unset=True))

    @app.delete("/loans/{loan_id}", status_code=204)
    def end_loan(loan_id: int) -> None:
        seen.append(("end", loan_id))

    @app.post("/reminders", status_code=201)
    def remind(to: Annotated[str, Form()], tags: Annotated[list[str], Form()], response: Response) -> str:
        seen.append(("remind", to, tags))
        response.headers["Location"] = f"/reminders/{len(seen)}"
        return "sent"

    @app.put("/shelves")
    def set_shelves(shelf: Section, branch: Annotated[str, Cookie()]) -> Section:
        seen.append(("shelves", branch))
        return shelf

    @app.post("/notes")
    def add_note(text: Annotated[str, Form()], scan: UploadFile | None = None) -> str:
        return text

    @app.post("/covers")
    def add_cover(image: UploadFile) -> None:
        pass

    return app
