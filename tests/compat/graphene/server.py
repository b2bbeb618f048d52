"""Graphene as most people run it, under Django: form errors as data, exceptions as bare messages, and `tokenAuth`."""

# mypy: allow-subclassing-any

import secrets
from typing import Any, Self
from wsgiref.simple_server import make_server

import django
import graphene
from django.conf import settings

# Django must be set up before any of its models is imported.
settings.configure(
    SECRET_KEY=secrets.token_hex(32),
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
)
django.setup()

import graphql_jwt
from django import forms
from django.contrib.auth.models import User
from django.core.management import call_command
from django.core.validators import MinValueValidator
from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.urls import path
from graphene_django import DjangoConnectionField, DjangoObjectType
from graphene_django.forms.mutation import DjangoModelFormMutation
from graphene_django.views import GraphQLView


class Book(models.Model):
    title = models.CharField(max_length=100)
    isbn = models.CharField(max_length=20, unique=True)
    pages = models.IntegerField(validators=[MinValueValidator(1)])

    class Meta:
        app_label = "library"
        ordering = ("id",)


class BookForm(forms.ModelForm):
    class Meta:
        model = Book
        fields = ("title", "isbn", "pages")


class BookType(DjangoObjectType):
    class Meta:
        model = Book
        fields = "__all__"
        use_connection = True


class Query(graphene.ObjectType):
    all_books = DjangoConnectionField(BookType, pages=graphene.Int())
    book_by_id = graphene.Field(BookType, id=graphene.ID(required=True))

    @staticmethod
    def resolve_all_books(_root: None, _info: graphene.ResolveInfo, pages: int | None = None, **_page: object) -> Any:
        return Book.objects.all() if pages is None else Book.objects.filter(pages=pages)

    @staticmethod
    def resolve_book_by_id(_root: None, _info: graphene.ResolveInfo, id: str) -> Any:
        return Book.objects.get(pk=id)


class CreateBook(DjangoModelFormMutation):
    class Meta:
        form_class = BookForm
        exclude_fields = ("id",)


class UpdateBook(graphene.Mutation):
    class Arguments:
        id = graphene.ID(required=True)
        title = graphene.String()
        pages = graphene.Int()

    ok = graphene.Boolean()
    book = graphene.Field(BookType)

    @classmethod
    def mutate(cls, _root: None, _info: graphene.ResolveInfo, id: str, **changes: object) -> Self:
        book = Book.objects.get(pk=id)
        for name, value in changes.items():
            setattr(book, name, value)
        book.full_clean()
        book.save()
        return cls(ok=True, book=book)


class DeleteBook(graphene.Mutation):
    class Arguments:
        id = graphene.ID(required=True)

    ok = graphene.Boolean()

    @classmethod
    def mutate(cls, _root: None, _info: graphene.ResolveInfo, id: str) -> Self:
        Book.objects.get(pk=id).delete()
        return cls(ok=True)


class Mutation(graphene.ObjectType):
    create_book = CreateBook.Field()
    update_book = UpdateBook.Field()
    delete_book = DeleteBook.Field()
    token_auth = graphql_jwt.ObtainJSONWebToken.Field()
    verify_token = graphql_jwt.Verify.Field()
    refresh_token = graphql_jwt.Refresh.Field()


urlpatterns = [path("graphql", GraphQLView.as_view(schema=graphene.Schema(query=Query, mutation=Mutation)))]

if __name__ == "__main__":
    call_command("migrate", verbosity=0)
    with connection.schema_editor() as editor:
        editor.create_model(Book)
    for number in range(1, 46):
        Book.objects.create(title=f"Book {number}", isbn=f"isbn-{number}", pages=100 + number % 2)
    User.objects.create_user("reader@example.com", password="correct horse")
    server = make_server("127.0.0.1", 0, get_wsgi_application())
    print(f"http://127.0.0.1:{server.server_port}/graphql", flush=True)
    server.serve_forever()
