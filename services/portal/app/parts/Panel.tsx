// One question: its answer, what that leaves out, its CSV, and the command that gives the same.

import { type ReactNode, useId } from "react";
import { type Answer, addressOf, type Question, type Remark } from "../api/client";
import { capitalized } from "../columns";
import { Link, type Place } from "../place";
import { useAnswer, useSite } from "../site";
import { Command } from "./Command";
import { Awaited } from "./Failure";
import { Prose } from "./Prose";

interface Props<Row> {
  title: string;
  question: Question<Row>;
  /** What to say if there are no rows. */
  ifEmpty: string;
  children: (answer: Answer<Row>) => ReactNode;
  size?: "tile" | "half" | "whole";
  /** Whether its warnings are unfolded from the start. */
  isLead?: boolean;
  explore?: Place;
  hasCsv?: boolean;
  /** Stays whatever the answer is. */
  controls?: ReactNode;
  /** Follows any answer, even one with no rows. */
  afterword?: ReactNode;
}

export function Panel<Row>({ title, question, size = "whole", hasCsv = true, ...props }: Props<Row>) {
  const [id, asked, { zone }] = [useId(), useAnswer(question), useSite()];
  const everyPage = "limit" in question.parameters ? { limit: "all", after: undefined } : {};
  const csv = addressOf(question, { ...everyPage, tz: zone, format: "csv" });
  return (
    <article className={`panel ${size}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {props.controls}
      </header>
      <div className="answer" key={csv}>
        <Awaited asked={asked}>
          {(answer) => (answer.rows.length > 0 ? props.children(answer) : <p className="empty">{props.ifEmpty}</p>)}
        </Awaited>
        {asked.isSuccess && props.afterword}
      </div>
      <footer>
        {props.explore && <Link to={props.explore}>Explore</Link>}
        {hasCsv && asked.isSuccess && (
          <a href={csv} download={`${title}.csv`}>
            CSV
          </a>
        )}
        <details>
          <summary>Command</summary>
          <Command words={question.command} />
        </details>
        <Remarks remarks={asked.data?.remarks ?? []} isLead={props.isLead} />
      </footer>
    </article>
  );
}

function Remarks({ remarks, isLead }: { remarks: Remark[]; isLead?: boolean }) {
  const warnings = remarks.filter((it) => it.isWarning).length;
  const [count, word] = warnings > 0 ? [warnings, "warning"] : [remarks.length, "note"];
  if (count === 0) return null;
  return (
    <details className={word} open={isLead}>
      <summary>
        {count} {word}
        {count > 1 && "s"}
      </summary>
      <ul>
        {[...new Set(remarks.map((it) => it.text))].map((text) => (
          <li key={text}>
            <Prose text={/^\S+:/.test(text) ? text : capitalized(text)} />
          </li>
        ))}
      </ul>
    </details>
  );
}
