"""The classifiers lab: logistic regression, a tree, an SVM and nearest neighbours."""
