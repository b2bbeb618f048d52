"""Strawberry as its documentation writes it: a Relay connection, and expected errors as members of a union."""

import secrets
import socket
from collections.abc import Iterable
from typing import Annotated

import strawberry
import uvicorn
from strawberry import relay
from strawberry.asgi import GraphQL


@strawberry.type
class Book:
    id: strawberry.ID
    title: str
    isbn: str
    pages: int


@strawberry.input
class BookInput:
    title: str
    isbn: str
    pages: int


@strawberry.input
class BookChanges:
    title: str | None = None
    pages: int | None = None


@strawberry.interface
class Error:
    message: str


@strawberry.type
class BookNotFoundError(Error):
    pass


@strawberry.type
class IsbnAlreadyExistsError(Error):
    isbn: str


@strawberry.type
class TooFewPages(Error):
    field: str


@strawberry.type
class LoginSuccess:
    token: str


@strawberry.type
class LoginError:
    message: str


CreateBookResult = Annotated[Book | IsbnAlreadyExistsError | TooFewPages, strawberry.union("CreateBookResult")]
ChangeBookResult = Annotated[Book | BookNotFoundError | TooFewPages, strawberry.union("ChangeBookResult")]
LoginResult = Annotated[LoginSuccess | LoginError, strawberry.union("LoginResult")]

BOOKS = {
    str(number): Book(
        id=strawberry.ID(str(number)), title=f"Book {number}", isbn=f"isbn-{number}", pages=100 + number % 2
    )
    for number in range(1, 46)
}
NOT_FOUND = BookNotFoundError(message="There is no such book")
TOO_FEW_PAGES = TooFewPages(message="A book needs at least one page", field="pages")


@strawberry.type
class Query:
    # A connection works with any type, though its annotations ask for a `relay.Node`.
    @relay.connection(relay.ListConnection[Book])  # type: ignore[type-var, untyped-decorator]
    def books(self, pages: int | None = None) -> Iterable[Book]:
        return [book for book in BOOKS.values() if pages in (None, book.pages)]

    @strawberry.field
    def book(self, id: strawberry.ID) -> Book | None:
        return BOOKS.get(id)


@strawberry.type
class Mutation:
    @strawberry.mutation
    def create_book(self, input: BookInput) -> CreateBookResult:
        if input.pages < 1:
            return TOO_FEW_PAGES
        if any(book.isbn == input.isbn for book in BOOKS.values()):
            return IsbnAlreadyExistsError(message="Another book has this ISBN", isbn=input.isbn)
        book = Book(id=strawberry.ID(secrets.token_hex(8)), title=input.title, isbn=input.isbn, pages=input.pages)
        BOOKS[book.id] = book
        return book

    @strawberry.mutation
    def update_book(self, id: strawberry.ID, input: BookChanges) -> ChangeBookResult:
        book = BOOKS.get(id)
        if book is None:
            return NOT_FOUND
        if input.pages is not None and input.pages < 1:
            return TOO_FEW_PAGES
        book.title = input.title or book.title
        book.pages = input.pages or book.pages
        return book

    @strawberry.mutation
    def delete_book(self, id: strawberry.ID) -> ChangeBookResult:
        return BOOKS.pop(id, NOT_FOUND)

    @strawberry.mutation
    def login(self, email: str, password: str) -> LoginResult:
        if (email, password) != ("reader@example.com", "correct horse"):
            return LoginError(message="Wrong email or password")
        return LoginSuccess(token=secrets.token_hex(16))


if __name__ == "__main__":
    app = GraphQL[None, None](strawberry.Schema(query=Query, mutation=Mutation))
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/graphql", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
