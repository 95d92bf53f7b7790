"""The documented metrics in plain Python, from what a test planned. It shares no code with the product."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from random import Random

from tests.records import BROKEN, GOOD, STRING, chat, error

REPLIES = {"ok": GOOD, "empty": None, "broken": BROKEN, "string": STRING}
RESULTS = {"done": "Order placed", "error": '{"error": "No stock"}', "refusal": "1 validation error for create_order"}


@dataclass
class Plan:
    id: str
    at: float
    result: str
    model: str
    cents: int | None
    latency_ms: int
    prompt: str
    chain_id: str | None = None
    call_id: str | None = None
    number: int | None = None
    origin: str | None = None
    session: str | None = None
    accepted: bool = False
    correct: bool | None = None
    # The attempt whose reply this one quotes, and which of the RESULTS it sends.
    answers: "Plan | None" = None
    says: str = "refusal"
    # Worked out by `figures`, since it depends on which attempts are known.
    executed: bool = False

    failed = property(lambda self: self.result not in ("ok", "unchecked"))
    unusable = property(lambda self: self.failed and not (self.accepted or self.executed))
    usable = property(lambda self: self.result == "ok" or (self.failed and not self.unusable))
    end = property(lambda self: self.at + self.latency_ms / 1000)
    tool_call_id = property(lambda self: f"call_{self.id}_of_the_orders")
    cost = property(lambda self: 0 if self.result == "error" else self.cents)

    @property
    def messages(self):
        if not self.answers:
            return [{"role": "user", "content": self.prompt}]
        call = {
            "id": self.answers.tool_call_id,
            "function": {"name": "create_order", "arguments": f"[{self.answers.id!r}]"},
        }
        feedback = {"role": "tool", "tool_call_id": call["id"], "content": RESULTS[self.says]}
        return [*self.answers.messages, {"role": "assistant", "tool_calls": [call]}, feedback]

    def record(self):
        fields = {
            "timestamp": self.at,
            "latency_ms": self.latency_ms,
            "chain_id": self.chain_id,
            "attempt": self.number,
        }
        fields |= {"call_id": self.call_id, "origin": self.origin, "session_id": self.session, "asked": self.model}
        fields |= {"accepted": self.accepted, "correct": self.correct, "prompt": self.messages}
        if self.result == "error":
            return error(self.id, **fields)
        cost = None if self.cents is None else self.cents / 100
        withheld = "Content is off" if self.result == "unchecked" else None
        record = chat(
            self.id,
            REPLIES.get(self.result, GOOD),
            served=f"{self.model}-1",
            cost_usd=cost,
            withheld=withheld,
            **fields,
        )
        for call in record["response"]["choices"][0]["message"].get("tool_calls", []):
            call["id"] = self.tool_call_id
        return record


def plans(seed, operations, start, seconds):
    """Operations of every kind. Prompts are few, so that strangers compete for the same failures."""
    chance, made = Random(seed), []
    for operation in range(operations):
        style = chance.choice(("named", "numbered", "call", "repeat", "repeat", "feedback", "agent", "agent"))
        at, prompt = start + chance.randrange(seconds), f"Prompt {chance.randrange(operations // 12)}"
        origin, session = chance.choice((None, "a", "b")), chance.choice((None, None, "s", "t"))
        previous = None
        for number in range(1, chance.choice((1, 2, 2, 3, 5)) + 1):
            result = chance.choice(
                ("ok", "ok", "empty", "broken", "string", "error", "error", "unchecked")[: 7 + (number > 1)]
            )
            plan = Plan(
                f"{operation}-{number}", at, result, chance.choice(("acme", "zeta")),
                chance.choice((None, 1, 2, 3, 5, 8)), chance.randrange(4) * 500, prompt, origin=origin, session=session,
                accepted=chance.random() < 0.05, correct=chance.choice((None, True, False)),
            )  # fmt: skip
            if style in ("named", "numbered"):
                plan.chain_id, plan.number = f"chain-{operation}", number if style == "numbered" else None
            elif style == "call":
                plan.call_id = f"call-{operation}"
            elif style == "feedback" and previous and previous.result in ("broken", "string"):
                plan.answers = previous
            elif style == "agent" and previous and previous.result in ("ok", "broken", "string"):
                plan.answers, plan.says = previous, chance.choice(("done", "done", "error"))
            if number > 1 or chance.random() < 0.95:
                made.append(plan)
            previous, at = plan, at + chance.choice((0, 2, 2, 30, 119, 200, 4000))
    return made


def _in_time(plan):
    return plan.at, not plan.unusable, plan.id


def _continues(plan, failed):
    def agree(one, other):
        return one is None or other is None or one == other

    is_soon = failed.unusable and -0.05 <= plan.at - failed.end <= 120 and agree(plan.session, failed.session)
    return is_soon and plan.messages == failed.messages and agree(plan.origin, failed.origin)


def _tries_again(plan, known):
    failed = plan.answers
    is_open = failed and failed.id in known and failed.unusable
    return is_open and plan.result != "unchecked" and plan.at - failed.at <= 3600


def chains(attempts):
    ordered, edges, taken = sorted(attempts, key=_in_time), defaultdict(list), set()
    known, answered = {plan.id for plan in attempts}, {plan.answers.id for plan in attempts if plan.answers}
    for index, plan in enumerate(ordered):
        earlier = ordered[:index]
        name = plan.chain_id or plan.call_id
        links = [one for one in earlier if name and name == (one.chain_id or one.call_id) and plan.at - one.at <= 3600]
        free = [
            one
            for one in earlier
            if one.prompt == plan.prompt
            and not (plan.chain_id or one.chain_id)
            and one.id not in taken
            and one.id not in answered
            and _continues(plan, one)
        ]
        if free:
            shared = [(getattr(plan, key), key) for key in ("call_id", "origin", "session")]
            links.append(
                max(
                    free,
                    key=lambda one: (
                        [value is not None and getattr(one, key) == value for value, key in shared],
                        one.end,
                        one.id,
                    ),
                )
            )
            taken.add(links[-1].id)
        if _tries_again(plan, known):
            links.append(plan.answers)
        for other in links:
            edges[plan.id].append(other)
            edges[other.id].append(plan)
    seen = set()
    for plan in ordered:
        if plan.id not in seen:
            chain = [plan]
            seen.add(plan.id)
            for member in chain:
                chain += {one.id: one for one in edges[member.id] if one.id not in seen}.values()
                seen |= {one.id for one in edges[member.id]}
            chain.sort(key=lambda one: (one.number or 0, _in_time(one)))
            calls = list(dict.fromkeys(one.chain_id or one.call_id or one.id for one in chain))
            for start in range(0, len(calls), 10):
                yield [one for one in chain if (one.chain_id or one.call_id or one.id) in calls[start : start + 10]]


def first_steps(attempts, all_chains):
    runs = {plan.id: chain for chain in map(list, all_chains) for plan in chain}
    for plan in attempts:
        if plan.answers and (earlier := runs.get(plan.answers.id)) and earlier is not runs[plan.id]:
            earlier += runs[plan.id]
            runs |= {one.id: earlier for one in earlier}
    distinct = {id(run): run for run in runs.values()}.values()
    return [min(run, key=lambda one: (one.at, len(one.messages), not one.failed, one.id)) for run in distinct]


def _shows_a_run(plan):
    return plan.says == "done" or (plan.says == "error" and plan.answers.result == "string")


def figures(attempts, key):
    """Counts, and money in cents, for each value of `key(plan)`. Attempts with a key of None are left out."""
    rows, known = defaultdict(Counter), {plan.id for plan in attempts}
    done = {plan.answers.id for plan in attempts if plan.answers and _shows_a_run(plan)}
    for plan in attempts:
        plan.executed = plan.id in done
        if plan.answers and plan.says != "refusal":
            caller = plan.answers if plan.answers.id in known else plan
            if _shows_a_run(plan) or caller is plan or not caller.failed:
                rows[key(replace(caller, at=plan.at))].update(executions=1, execution_errors=plan.says == "error")
    all_chains = list(chains(attempts))
    for first in first_steps(attempts, all_chains):
        rows[key(first)].update(runs=1)
    for chain in all_chains:
        decided = chain[-1].result != "unchecked"
        lost = all(one.unusable for one in chain)
        answered = next((one for one in chain if one.result != "error"), None)
        for index, one in enumerate(chain):
            retry = index > 0 or (one.number or 1) > 1
            response = one.result not in ("error", "unchecked")
            graded = one.correct is not None and one.result != "unchecked"
            rows[key(one)].update(
                attempts=1,
                unchecked=one.result == "unchecked",
                provider_errors=one.result == "error",
                responses=response,
                call_attempts=response and one.result != "empty",
                failures=one.failed,
                handled=one.failed and one.usable,
                parse_failures=one.result == "broken",
                schema_failures=one.result == "string",
                empty_responses=one.result == "empty",
                repairable=one.result in ("broken", "string"),
                unpriced=one.cost is None,
                input_tokens=0 if one.result == "error" else 100,
                graded=graded,
                passed=graded and one.correct,
                retries=retry,
                wasted_retries=retry and lost,
                cost_usd=one.cost or 0,
                retry_cost_usd=(one.cost or 0) * (retry and not (index > 0 and one is answered)),
                failed_cost_usd=(one.cost or 0) * one.unusable,
                wasted_cost_usd=(one.cost or 0) * lost,
            )
        first_try = chain[0].usable and (chain[0].number or 1) == 1
        priced = decided and all(one.cost is not None for one in chain)
        rows[key(answered or chain[0])].update(
            chains=decided,
            lost_chains=lost,
            first_try_chains=decided and first_try,
            recovered_chains=decided and not first_try and any(one.usable for one in chain),
            priced_successes=priced and not lost,
            priced_chain_cost_usd=sum(one.cost for one in chain) if priced else 0,
        )
    return {
        name: {metric: int(value) for metric, value in row.items() if value}
        for name, row in rows.items()
        if name is not None
    }


COUNTED = (
    *("attempts", "unchecked", "provider_errors", "responses", "call_attempts", "failures", "parse_failures"),
    *("schema_failures", "empty_responses", "repairable", "unpriced", "input_tokens", "graded", "passed", "retries"),
    *("wasted_retries", "cost_usd", "retry_cost_usd", "failed_cost_usd", "wasted_cost_usd", "chains", "lost_chains"),
    *("first_try_chains", "recovered_chains", "priced_successes", "priced_chain_cost_usd"),
    *("handled", "runs", "executions", "execution_errors"),
)


def comparable(row):
    """One of the product's rows in the oracle's terms."""
    return {name: round(row[name] * (100 if name.endswith("_usd") else 1)) for name in COUNTED if row[name]}
