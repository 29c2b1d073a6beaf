"""Exact ways to share work between the fits of known models, each tested against ordinary fits.

For each model: what its fits share, and then what is left to ordinary fits.

- `LinearRegression`, `Ridge`, `RidgeClassifier`: Gram matrices of blocks of rows, or with more
  columns than rows one kernel; every `alpha`. Left: `positive`, `class_weight`, iterative solvers;
  a system whose condition number is above 10⁹ (10⁴ in float32); float32 columns far from 0.
- `LogisticRegression`: the matrix products of its L-BFGS steps, so it stops where the model would;
  every `C`. Left: other solvers and penalties; `class_weight` as a dict; large unscaled columns;
  more than 32,768 training rows; a fit that lacks a class or doesn't converge.
- `KNeighborsRegressor`, `KNeighborsClassifier`: one neighbour graph; every k. Left: distances other
  than Euclidean; rows whose k-th neighbour ties with the next; one or two values of k on more than
  1,000 rows, if the columns are few (32 × 2^columns is at most the rows), or are scaled and more
  than 15.
- Gradient boosting (scikit-learn's two, XGBoost, LightGBM), random forests, extra-trees, bagging:
  in a sweep over the number of trees, the largest model. Left: DART, callbacks, extra keyword
  options.
- Decision trees, random forests, extra-trees: in a sweep over `max_depth`, the deepest model. Its
  cuts are what another seed would grow. Left: `max_leaf_nodes`, `ccp_alpha`, `monotonic_cst`.
- `SVC`, `SVR`: in a sweep over `C`, the kernel matrix. Left: under 64 columns; over 5,000 training
  rows; float32; weights of 0; `probability`; a sigmoid kernel or your own.
- Several pipelines that start with the same steps: one fit of those steps for each training set, up
  to 4 million cells of their output. Left: steps with the user's own code; `fit_params`; metadata
  routing.
- biasvar's networks: one training loop for many training sets; every number of epochs. Left: a
  subclass with its own `fit`.

The first three and the kernel take a NumPy array or a pandas frame of numbers with none missing.
The model may be bare, or behind a `StandardScaler` and a `SimpleImputer`. The others take any X and
any pipeline. A function that builds the model always means ordinary fits. So does a subclass or
`fit_params`, except for networks. `sample_weight` does not.

Boosters don't share their bins: binning takes 5 to 25% of a fit.
"""
