// GraphQL Yoga with its defaults: a Relay connection, `extensions.http.status`, masking of plain errors, and uploads.

import { createServer } from "node:http";
import { createGraphQLError, createSchema, createYoga } from "graphql-yoga";
import { Shelf } from "./shelf.js";

/** @import { AddressInfo } from "node:net" */
/** @import { BookFields } from "./shelf.js" */
/** @typedef {{ first: number, after?: string, filter?: { pages?: number }, orderBy?: string }} PageArguments */

const typeDefs = `
  scalar File
  type Query {
    books(first: Int!, after: String, filter: BookFilter, orderBy: BookOrder): BookConnection!
    book(id: ID!): Book
  }
  type Mutation {
    bookCreate(input: BookCreateInput!): BookPayload!
    bookUpdate(input: BookUpdateInput!): BookPayload!
    bookDelete(input: BookDeleteInput!): BookPayload!
    bookCoverUpload(id: ID!, file: File!): Boolean!
    signIn(credentials: Credentials!): Session!
  }
  type Book { id: ID!, title: String!, isbn: String!, pages: Int! }
  type BookConnection { edges: [BookEdge!]!, pageInfo: PageInfo!, totalCount: Int! }
  type BookEdge { cursor: String!, node: Book! }
  type PageInfo { hasNextPage: Boolean!, endCursor: String }
  type BookPayload { book: Book }
  type Session { accessToken: String! }
  enum BookOrder { PAGES_ASC, PAGES_DESC }
  input BookFilter { pages: Int }
  input BookCreateInput { title: String!, isbn: String!, pages: Int! }
  input BookUpdateInput { id: ID!, title: String, isbn: String, pages: Int }
  input BookDeleteInput { id: ID! }
  input Credentials { email: String!, password: String! }
`;

/** @type {(status: number, code: string, message: string) => Error} */
const failure = (status, code, message) => createGraphQLError(message, { extensions: { code, http: { status } } });

const shelf = new Shelf({
  missing: () => failure(404, "NO_SUCH_BOOK", "There is no such book"),
  duplicate: () => failure(409, "ISBN_TAKEN", "Another book has this ISBN"),
  invalid: () => failure(400, "TOO_SHORT", "A book needs at least one page"),
});

/** @type {(root: unknown, args: PageArguments) => unknown} */
function books(_, { first, after, filter, orderBy }) {
  const all = shelf.list(filter?.pages);
  if (orderBy) all.sort((left, right) => (left.pages - right.pages) * (orderBy === "PAGES_ASC" ? 1 : -1));
  // These cursors hold characters that a link must escape.
  const edges = all.map((node) => ({ node, cursor: `book+${node.id}/&=` }));
  const start = edges.findIndex((edge) => edge.cursor === after) + 1;
  const page = edges.slice(start, start + first);
  const pageInfo = { hasNextPage: start + first < all.length, endCursor: page.at(-1)?.cursor };
  return { edges: page, pageInfo, totalCount: all.length };
}

const resolvers = {
  Query: {
    books,
    /** @type {(root: unknown, args: { id: string }) => unknown} */
    book: (_, { id }) => shelf.find(id),
  },
  Mutation: {
    /** @type {(root: unknown, args: { input: BookFields }) => unknown} */
    bookCreate: (_, { input }) => ({ book: shelf.add(input) }),
    /** @type {(root: unknown, args: { input: Partial<BookFields> & { id: string } }) => unknown} */
    bookUpdate: (_, { input }) => ({ book: shelf.update(input.id, input) }),
    /** @type {(root: unknown, args: { input: { id: string } }) => unknown} */
    bookDelete: (_, { input }) => ({ book: shelf.remove(input.id) }),
    /** @type {(root: unknown, args: { credentials: { email: string, password: string } }) => unknown} */
    signIn: (_, { credentials }) => {
      if (credentials.email !== "reader@example.com" || credentials.password !== "correct horse") {
        // Yoga masks this as "Unexpected error.", with the code INTERNAL_SERVER_ERROR.
        throw new Error("Wrong email or password");
      }
      return { accessToken: crypto.randomUUID() };
    },
  },
};

const yoga = createYoga({ schema: createSchema({ typeDefs, resolvers }), logging: false });
const server = createServer(yoga).listen(0, "127.0.0.1", () => {
  const { port } = /** @type {AddressInfo} */ (server.address());
  console.log(`http://127.0.0.1:${port}/graphql`);
});
