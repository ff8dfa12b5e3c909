"""Two versions of a toy application, for the guide on shipping a change."""


def current(case):
    return case["evidence"][0]["text"]


def candidate(case):
    """It has last year's prices in its prompt."""
    return current(case).replace("$4.50", "$3.90").replace("$12", "$9")
