// Who changed what: for everything, or for one account.

import { moment } from "../format.js";
import { html } from "../html.js";
import { accountLink, Card, note, PageHeader, table, usePagedList } from "../parts/layout.js";

/**
 * A reset's subject may be an address or a login name, and not an account.
 * @param {AuditEntry} entry
 */
function subjectOf({ action, subject }) {
  return /^(account|key)\./.test(action) ? accountLink(subject) : subject;
}

/** @param {{ subject?: string }} props */
export function AuditTrail({ subject }) {
  const list = usePagedList(["audit"], { subject, limit: subject ? 5 : 20 }, 15);
  /** @type {import("../parts/layout.js").Column<AuditEntry>[]} */
  const columns = [
    { title: "Subject", cell: subjectOf },
    { title: "Change", kind: "wide", cell: (entry) => [html`<b>${entry.action}</b>`, note(entry.detail)] },
    { title: "By", cell: (entry) => entry.actor },
    { title: "When", cell: (entry) => moment(entry.at) },
  ];
  const content = list("Nothing has been changed yet.", (entries) =>
    table(entries, (entry) => entry.id, columns.slice(subject ? 1 : 0)),
  );
  return html`<${Card} id="audit" title=${subject && "Audit trail"}>${content}<//>`;
}

export function AuditPage() {
  return html`<${PageHeader} title="Audit log" about="Every change to an account or a key, and every reset" /><${AuditTrail} />`;
}
