"""Linear models: scores z = Xw + b, a loss on each row's scores, and a penalty on w."""
