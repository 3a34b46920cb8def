// The numbers of receipts depend on the order in which jobs run, so tests look them up.

import { until } from "./process.mjs";

/** Every receipt, oldest first, once the demo's history and its team's own changes all have theirs. */
export const receiptsOfTheDemo = (operator) =>
  until("the demo's receipts", async () => {
    // Each start of the demo changes the team's ledger, whose receipt comes some seconds later. An export says if one is owed.
    const omissions = await (await operator.send("/api/v1/receipts.zip?service=none")).text();
    const isSigned = !omissions.includes("with no receipt yet") && !(await operator.get("/receipts")).includes("Pending:");
    const { receipts } = await (await operator.send("/api/v1/receipts?limit=200")).json();
    return isSigned && new Set(receipts.map(({ incident }) => incident)).size >= 3 && receipts.reverse();
  });

/** The number of an incident's newest receipt, once none is owed. */
export const numberOf = (operator, incident) =>
  until(`the receipt of ${incident}`, async () => {
    const response = await operator.send(`/api/v1/incidents/${incident}/receipt.zip`);
    return response.status === 200 && Number(response.headers.get("content-disposition").match(/"(\d+)/)[1]);
  });
