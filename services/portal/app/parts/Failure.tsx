// What is shown in place of an answer that has not come.

import type { ReactNode } from "react";
import type { Answer, Refusal } from "../api/client";
import { capitalized } from "../columns";
import type { Asked } from "../site";
import { Prose } from "./Prose";

export function Failure({ refusal, retry }: { refusal: Refusal; retry?: () => void }) {
  const mayPass = refusal.status === 0 || refusal.status >= 429;
  return (
    <div className="failure" role="alert">
      <p>
        <strong>{capitalized(refusal.message)}.</strong> {refusal.hint && <Prose text={`${refusal.hint}.`} />}
      </p>
      {mayPass && retry && (
        <button type="button" onClick={retry}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Awaited<Row>({ asked, children }: { asked: Asked<Row>; children: (answer: Answer<Row>) => ReactNode }) {
  if (asked.error) return <Failure refusal={asked.error} retry={asked.refetch} />;
  return asked.data ? (
    children(asked.data)
  ) : (
    <p className="loading" aria-busy="true">
      Loading…
    </p>
  );
}
