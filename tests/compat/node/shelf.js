// The books of the two JavaScript servers, in memory. Each server says how its errors look.

/** @typedef {{ title: string, isbn: string, pages: number }} BookFields */
/** @typedef {BookFields & { id: string }} Book */
/** @typedef {Record<"missing" | "duplicate" | "invalid", () => Error>} Failures */

export class Shelf {
  /** @type {Map<string, Book>} */
  #books = new Map();
  #lastId = 0;
  #failures;

  /** @param {Failures} failures */
  constructor(failures) {
    this.#failures = failures;
    for (let number = 1; number <= 45; number++) {
      this.add({ title: `Book ${number}`, isbn: `isbn-${number}`, pages: 100 + (number % 2) });
    }
  }

  /** @param {number} [pages] Keeps only the books of this length. */
  list(pages) {
    return [...this.#books.values()].filter((book) => pages === undefined || book.pages === pages);
  }

  /** @param {string} id */
  find(id) {
    return this.#books.get(id);
  }

  /** @param {BookFields} fields */
  add(fields) {
    this.#lastId += 1;
    return this.#save({ ...fields, id: String(this.#lastId) });
  }

  /**
   * @param {string} id
   * @param {Partial<BookFields>} changes
   */
  update(id, changes) {
    return this.#save({ ...this.#existing(id), ...changes });
  }

  /** @param {string} id */
  remove(id) {
    const book = this.#existing(id);
    this.#books.delete(id);
    return book;
  }

  /** @param {string} id */
  #existing(id) {
    const book = this.find(id);
    if (!book) throw this.#failures.missing();
    return book;
  }

  /** @param {Book} book */
  #save(book) {
    if (book.pages < 1) throw this.#failures.invalid();
    if (this.list().some((other) => other.isbn === book.isbn && other.id !== book.id)) throw this.#failures.duplicate();
    this.#books.set(book.id, book);
    return book;
  }
}
