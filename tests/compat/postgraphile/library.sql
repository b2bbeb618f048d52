create schema library;

create table library.books (
    id serial primary key,
    title text not null,
    isbn text not null unique,
    pages integer not null check (pages > 0)
);

insert into library.books (title, isbn, pages)
select 'Book ' || number, 'isbn-' || number, 100 + number % 2 from generate_series(1, 45) as number;

create type library.jwt_token as (email text);

-- As in PostGraphile's tutorial, a wrong password gives null and no error.
create function library.authenticate(email text, password text) returns library.jwt_token as $$
    select row(email)::library.jwt_token where email = 'reader@example.com' and password = 'correct horse'
$$ language sql strict volatile;
