"""From last month's log, to an evaluated policy, to a live study that suits each visitor."""

import numpy as np
import pandas as pd

import manyarms as ma
from manyarms import linear

OFFERS = ["discount", "free shipping", "gift"]
rng = np.random.default_rng(0)


def visitor():
    return {"age": int(rng.integers(18, 80)), "country": str(rng.choice(["DE", "FR", "US"]))}


def buys(person, offer):
    """Stands in for the real world."""
    chance = {
        "discount": 0.30 if person["age"] < 35 else 0.08,
        "free shipping": 0.28 if person["country"] == "US" else 0.10,
        "gift": 0.05 + 0.25 * (person["age"] > 60),
    }[offer]
    return int(rng.random() < chance)


# Last month every visitor saw a random offer. Your own log would be a file with these columns.
rows = []
for _ in range(6000):
    person, offer = visitor(), str(rng.choice(OFFERS))
    rows.append({**person, "arm": offer, "value": buys(person, offer), "probability": 1 / 3})
log = pd.DataFrame(rows)

print("A discount for all:", ma.evaluate(log, "discount"))
print("A rule:", ma.evaluate(log, lambda person: "gift" if person["age"] > 50 else "discount"))

# With a path in place of None, the study is kept on disk.
space = linear.ContextArms(OFFERS, numbers=["age"], categories=["country"])
study = ma.Study.create(None, space, linear.recommended(explore=0.1), results=log)
print("The study:", ma.evaluate(log, study))

bought = []
for _ in range(3000):
    ticket = study.ask(person := visitor())
    bought.append(buys(person, ticket.action))
    study.tell(ticket.id, bought[-1])
print(f"Live, {np.mean(bought):.1%} bought, against {log['value'].mean():.1%} last month.")

print(study.recommend(context={"age": 70, "country": "FR"}))
print(study.status(by="country"))
