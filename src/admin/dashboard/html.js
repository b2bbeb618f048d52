// The template tag for all views. It makes elements and text nodes, so a value can never become markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
