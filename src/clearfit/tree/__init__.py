"""Decision trees with exact splits.

`columns` sorts each column once. `growth` splits node after node, asking `splits` for the best one,
which `criteria` and `categories` score. `assembly` numbers the nodes, and `pruning` cuts them back.
"""
