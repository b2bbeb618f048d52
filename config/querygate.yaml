# A REST API for a photo album. `querygate check` says what this file means in plain words.

upstreams:
  album:
    url: http://127.0.0.1:4000/graphql

queries: ../queries

docs: # the API reference at /docs
  title: Photo album API
  description: Read and manage the album's users and photos.

# Limits stack: a call must pass those here, those of its plan and those of its route.
limits:
  flood: { rate: 50/s, burst: 200, per: ip }

plans:
  anonymous: # callers with no key, counted by address
    limits:
      requests: { rate: 60/min }
  free:
    limits:
      requests: { rate: 100/min }
      monthly: { rate: 10000/month }
      points: { rate: 2000/min, unit: cost }
  pro:
    limits:
      requests: { rate: 1000/min }
      monthly: { rate: 1000000/month, starts: account, overage: 50% } # see `querygate usage --by period`
      points: { rate: 50000/min, unit: cost }

# This file holds no key, so it is safe to copy. To let a caller in:
#   querygate accounts create acme --plan free
#   querygate keys create acme

# Callers can see their plan, limits and usage at /account, and rotate their keys.
self_service: { keys: true }

# A route needs a key in X-API-Key unless it is public or a login.
routes:
  GET /home:
    operation: Home
    summary: Show the home page
    tags: [photos]
    public: true
    limits:
      home: { rate: 3/min }

  GET /users:
    operation: ListUsers
    summary: List users
    select: users
    params:
      first: { default: 10, min: 1, max: 100 }
      offset: { min: 0 }
  GET /users/{id}:
    operation: GetUser
    summary: Get a user
    public: true
    select: user # reply with data.user, or 404 if it is null
  POST /users:
    operation: CreateUser
    summary: Add a user
    status: 201
    select: createUser
    params:
      user: { from: body } # the whole body is this variable
    reply_headers: { Location: "/users/{id}" }
    idempotency: true # a repeat with the same Idempotency-Key gets the first reply
  PUT /users/{id}:
    operation: UpdateUser
    summary: Change a user
    select: updateUser
    params:
      changes: { from: body, example: { fullName: New Name } }
  DELETE /users/{id}:
    operation: DeleteUser
    summary: Remove a user
    select: deleteUser
    scopes: [cleanup] # a key with scopes needs this one, or `write`
    params:
      id: { example: 5 }

  GET /photos:
    operation: ListPhotos
    summary: Photos, each with its publisher and comments
    select: photos
    params:
      first: { default: 10, min: 1, max: 100 }
      comments: { default: 10, min: 0, max: 20 }
  GET /feed:
    operation: Feed
    summary: Page through photos
    tags: [photos]
    public: true
    select: photos
    paginate: true # reply with `items` and `next`, and a Link to the next page
    fields: true # callers may ask for less: ?fields=title,publisher.fullName
    params:
      first: { name: limit, default: 10, min: 1, max: 100 }
      offset: { default: 0, min: 0 }
  POST /photos/search:
    operation: SearchPhotos
    summary: Search photos
    select: searchPhotos
    params:
      first: { default: 10, min: 1, max: 100 }
      text: { example: sunset }
      visibility: { value: PUBLIC } # fixed: the caller cannot set it
    limits:
      search: { rate: 10/min, plans: { pro: 100/min } }

  POST /login:
    operation: Login
    summary: Log in
    tags: [session]
    login: { account: email, success: login.token } # limits guesses by address and by account
    params:
      email: { example: ann@example.com }
      password: { example: correct horse }
  GET /me:
    operation: Me
    summary: Get the user who is logged in
    tags: [session]
    public: true # the album checks its own session cookie
    select: me

# Callers with a key may also send queries of their own, up to a price.
dynamic:
  path: /graphql
  max_cost: 1000
  # Of Query and User, only these fields are open. Other types are open wherever these lead to them.
  expose: [Query.user, Query.users, Query.photos, User.id, User.fullName, User.avatar, User.photos]
