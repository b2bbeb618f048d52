// Apollo Server as its documentation writes it: offset lists, and thrown errors with `extensions.code`.

import { ApolloServer } from "@apollo/server";
import { startStandaloneServer } from "@apollo/server/standalone";
import { GraphQLError } from "graphql";
import { Shelf } from "./shelf.js";

/** @import { BookFields } from "./shelf.js" */

const typeDefs = `
  type Query {
    books(limit: Int = 10, offset: Int = 0, pages: Int): [Book!]!
    book(id: ID!): Book
  }
  type Mutation {
    addBook(title: String!, isbn: String!, pages: Int!): Book!
    updateBook(id: ID!, input: BookChanges!): Book!
    removeBook(id: ID!): Boolean!
    login(email: String!, password: String!): AuthPayload!
  }
  type Book { id: ID!, title: String!, isbn: String!, pages: Int! }
  type AuthPayload { token: String! }
  input BookChanges { title: String, isbn: String, pages: Int }
`;

/** @type {(code: string, message: string) => GraphQLError} */
const coded = (code, message) => new GraphQLError(message, { extensions: { code } });

const shelf = new Shelf({
  missing: () => coded("NOT_FOUND", "There is no such book"),
  duplicate: () => coded("CONFLICT", "Another book has this ISBN"),
  invalid: () =>
    new GraphQLError("A book needs at least one page", {
      extensions: { code: "BAD_USER_INPUT", argumentName: "pages" },
    }),
});

const resolvers = {
  Query: {
    /** @type {(root: unknown, args: { limit: number, offset: number, pages?: number }) => unknown} */
    books: (_, { limit, offset, pages }) => shelf.list(pages).slice(offset, offset + limit),
    /** @type {(root: unknown, args: { id: string }) => unknown} */
    book: (_, { id }) => shelf.find(id),
  },
  Mutation: {
    /** @type {(root: unknown, args: BookFields) => unknown} */
    addBook: (_, fields) => shelf.add(fields),
    /** @type {(root: unknown, args: { id: string, input: Partial<BookFields> }) => unknown} */
    updateBook: (_, { id, input }) => shelf.update(id, input),
    /** @type {(root: unknown, args: { id: string }) => boolean} */
    removeBook: (_, { id }) => Boolean(shelf.find(id) && shelf.remove(id)),
    /** @type {(root: unknown, args: { email: string, password: string }) => unknown} */
    login: (_, { email, password }) => {
      if (email !== "reader@example.com" || password !== "correct horse") {
        throw coded("UNAUTHENTICATED", "Wrong email or password");
      }
      return { token: crypto.randomUUID() };
    },
  },
};

const server = new ApolloServer({ typeDefs, resolvers });
const { url } = await startStandaloneServer(server, { listen: { host: "127.0.0.1", port: 0 } });
console.log(url);
