"""Counts the words of a file, with a shuffle, and prints the counts as JSON."""
import json
import os
from operator import add

from dpark import DparkContext


def main():
    context = DparkContext()
    with open(os.environ["WORDS"]) as text:
        lines = context.parallelize(text.read().splitlines(), 8)
    counts = lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add, 4)
    uids = lines.map(lambda _: os.getuid())
    print(json.dumps({"counts": counts.collectAsMap(), "uids": list(set(uids.collect()))}))
    context.stop()


if __name__ == "__main__":
    main()
