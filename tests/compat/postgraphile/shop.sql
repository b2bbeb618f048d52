-- Row-level security as PostGraphile's documentation sets it up: the role and the tenant come from a JWT.
create schema shop;
create role visitor;
create role partner;

create table shop.orders (
    id serial primary key,
    tenant text not null default current_setting('jwt.claims.tenant', true),
    item text not null
);

alter table shop.orders enable row level security;
create policy own_orders on shop.orders to partner using (tenant = current_setting('jwt.claims.tenant', true));

grant usage on schema shop to visitor, partner;
grant select, insert, update, delete on shop.orders to partner;
grant usage on sequence shop.orders_id_seq to partner;

insert into shop.orders (tenant, item) values ('north', 'Skis'), ('south', 'Parasol'), ('north', 'Gloves');
