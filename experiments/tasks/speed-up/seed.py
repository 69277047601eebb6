def distinct(items: list[str]) -> list[str]:
    seen = []
    for item in items:
        if item not in seen:
            seen.append(item)
    return seen


def pairs_in(baskets: list[list[str]]) -> list[tuple[str, str]]:
    pairs = []
    for basket in baskets:
        for first in distinct(basket):
            for second in distinct(basket):
                if first != second:
                    pairs.append((first, second))
    return pairs


def recommend(baskets: list[list[str]], top: int) -> dict[str, list[str]]:
    """For each item, the `top` others that share most baskets with it. Of equals, the first in the alphabet."""
    pairs = pairs_in(baskets)
    advice = {}
    for item in distinct([item for basket in baskets for item in basket]):
        partners = [second for first, second in pairs if first == item]
        ranked = sorted(distinct(partners), key=lambda other: (-partners.count(other), other))
        advice[item] = ranked[:top]
    return advice
