"""The works that a report may cite, and the search for their citations in its text."""

import re

_FIRST_AUTHOR_AND_YEAR = re.compile(r"(?P<author>[^,]+),.*?\((?P<year>[0-9]{4})\)")
# This may lie between a first author and the year: other authors, a bracket, and the years of other works.
_BETWEEN = r"[^()0-9;]{0,45}\(?(?:[0-9]{4}, )*"

# The entries are in APA's form and order, with italics between stars.
WORKS = (
    "Achim, A. (2017). Testing the number of required dimensions in exploratory factor analysis. *The Quantitative "
    "Methods for Psychology, 13*(1), 64–74.",
    "Anderson, T. W., & Rubin, H. (1956). Statistical inference in factor analysis. In J. Neyman (Ed.), *Proceedings "
    "of the Third Berkeley Symposium on Mathematical Statistics and Probability* (Vol. 5, pp. 111–150). University of"
    " California Press.",
    "Bartlett, M. S. (1937). The statistical conception of mental factors. *British Journal of Psychology, 28*(1), "
    "97–104.",
    "Bartlett, M. S. (1950). Tests of significance in factor analysis. *British Journal of Statistical Psychology, "
    "3*(2), 77–85.",
    "Bentler, P. M. (1990). Comparative fit indexes in structural models. *Psychological Bulletin, 107*(2), 238–246.",
    "Box, G. E. P. (1949). A general distribution theory for a class of likelihood criteria. *Biometrika, 36*(3/4), "
    "317–346.",
    "Braeken, J., & van Assen, M. A. L. M. (2017). An empirical Kaiser criterion. *Psychological Methods, 22*(3), "
    "450–466.",
    "Browne, M. W. (1972). Oblique rotation to a partially specified target. *British Journal of Mathematical and "
    "Statistical Psychology, 25*(2), 207–212.",
    "Browne, M. W. (2001). An overview of analytic rotation in exploratory factor analysis. *Multivariate Behavioral "
    "Research, 36*(1), 111–150.",
    "Cattell, R. B. (1966). The scree test for the number of factors. *Multivariate Behavioral Research, 1*(2), "
    "245–276.",
    "Chen, Y., Wiesel, A., Eldar, Y. C., & Hero, A. O. (2010). Shrinkage algorithms for MMSE covariance estimation. "
    "*IEEE Transactions on Signal Processing, 58*(10), 5016–5029.",
    "Crawford, C. B., & Ferguson, G. A. (1970). A general rotation criterion and its use in orthogonal rotation. "
    "*Psychometrika, 35*(3), 321–332.",
    "Cronbach, L. J. (1951). Coefficient alpha and the internal structure of tests. *Psychometrika, 16*(3), 297–334.",
    "Dempster, A. P., Laird, N. M., & Rubin, D. B. (1977). Maximum likelihood from incomplete data via the EM "
    "algorithm. *Journal of the Royal Statistical Society: Series B (Methodological), 39*(1), 1–22.",
    "Efron, B. (1979). Bootstrap methods: Another look at the jackknife. *The Annals of Statistics, 7*(1), 1–26.",
    "Fisher, R. A. (1936). The use of multiple measurements in taxonomic problems. *Annals of Eugenics, 7*(2), "
    "179–188.",
    "Gavish, M., & Donoho, D. L. (2014). The optimal hard threshold for singular values is 4/√3. *IEEE Transactions "
    "on Information Theory, 60*(8), 5040–5053.",
    "Harman, H. H. (1976). *Modern factor analysis* (3rd ed.). University of Chicago Press.",
    "Harman, H. H., & Jones, W. H. (1966). Factor analysis by minimizing residuals (minres). *Psychometrika, 31*(3), "
    "351–368.",
    "Hendrickson, A. E., & White, P. O. (1964). Promax: A quick method for rotation to oblique simple structure. "
    "*British Journal of Statistical Psychology, 17*(1), 65–70.",
    "Horn, J. L. (1965). A rationale and test for the number of factors in factor analysis. *Psychometrika, 30*(2), "
    "179–185.",
    "Hotelling, H. (1933). Analysis of a complex of statistical variables into principal components. *Journal of "
    "Educational Psychology, 24*(6), 417–441.",
    "Hubert, M., Rousseeuw, P. J., & Vanden Branden, K. (2005). ROBPCA: A new approach to robust principal component "
    "analysis. *Technometrics, 47*(1), 64–79.",
    "Jennrich, R. I., & Bentler, P. M. (2011). Exploratory bi-factor analysis. *Psychometrika, 76*(4), 537–549.",
    "Jennrich, R. I., & Bentler, P. M. (2012). Exploratory bi-factor analysis: The oblique case. *Psychometrika, "
    "77*(3), 442–454.",
    "Jennrich, R. I., & Sampson, P. F. (1966). Rotation for simple loadings. *Psychometrika, 31*(3), 313–323.",
    "Jöreskog, K. G. (1967). Some contributions to maximum likelihood factor analysis. *Psychometrika, 32*(4), "
    "443–482.",
    "Kaiser, H. F. (1958). The varimax criterion for analytic rotation in factor analysis. *Psychometrika, 23*(3), "
    "187–200.",
    "Kaiser, H. F. (1960). The application of electronic computers to factor analysis. *Educational and Psychological"
    " Measurement, 20*(1), 141–151.",
    "Kaiser, H. F., & Rice, J. (1974). Little Jiffy, Mark IV. *Educational and Psychological Measurement, 34*(1), "
    "111–117.",
    "Lorenzo-Seva, U., & ten Berge, J. M. F. (2006). Tucker's congruence coefficient as a meaningful index of factor "
    "similarity. *Methodology, 2*(2), 57–64.",
    "Lorenzo-Seva, U., Timmerman, M. E., & Kiers, H. A. L. (2011). The Hull method for selecting the number of common"
    " factors. *Multivariate Behavioral Research, 46*(2), 340–364.",
    "McDonald, R. P. (1999). *Test theory: A unified treatment*. Erlbaum.",
    "Musco, C., & Musco, C. (2015). Randomized block Krylov methods for stronger and faster approximate singular "
    "value decomposition. *Advances in Neural Information Processing Systems, 28*, 1396–1404.",
    "Neuhaus, J. O., & Wrigley, C. (1954). The quartimax method: An analytic approach to orthogonal simple structure."
    " *British Journal of Statistical Psychology, 7*(2), 81–91.",
    "Olsson, U. (1979). Maximum likelihood estimation of the polychoric correlation coefficient. *Psychometrika, "
    "44*(4), 443–460.",
    "Pagès, J. (2004). Analyse factorielle de données mixtes. *Revue de Statistique Appliquée, 52*(4), 93–111.",
    "Savitzky, A., & Golay, M. J. E. (1964). Smoothing and differentiation of data by simplified least squares "
    "procedures. *Analytical Chemistry, 36*(8), 1627–1639.",
    "Schmid, J., & Leiman, J. M. (1957). The development of hierarchical factor solutions. *Psychometrika, 22*(1), "
    "53–61.",
    "Schwarz, G. (1978). Estimating the dimension of a model. *The Annals of Statistics, 6*(2), 461–464.",
    "Steiger, J. H. (1990). Structural model evaluation and modification: An interval estimation approach. "
    "*Multivariate Behavioral Research, 25*(2), 173–180.",
    "ten Berge, J. M. F., Krijnen, W. P., Wansbeek, T., & Shapiro, A. (1999). Some new results on "
    "correlation-preserving factor scores prediction methods. *Linear Algebra and Its Applications, 289*(1–3), "
    "311–318.",
    "Thurstone, L. L. (1935). *The vectors of mind*. University of Chicago Press.",
    "Tucker, L. R. (1951). *A method for synthesis of factor analysis studies* (Personnel Research Section Report No. "
    "984). Department of the Army.",
    "Tucker, L. R., & Lewis, C. (1973). A reliability coefficient for maximum likelihood factor analysis. "
    "*Psychometrika, 38*(1), 1–10.",
    "Velicer, W. F. (1976). Determining the number of components from the matrix of partial correlations. "
    "*Psychometrika, 41*(3), 321–327.",
    "Yates, A. (1987). *Multivariate exploratory data analysis: A perspective on exploratory factor analysis*. State "
    "University of New York Press.",
    "Zumbo, B. D., Gadermann, A. M., & Zeisser, C. (2007). Ordinal versions of coefficients alpha and theta for "
    "Likert rating scales. *Journal of Modern Applied Statistical Methods, 6*(1), 21–29.",
)


def cited_works(text: str) -> list[str]:
    """Return the entries of `WORKS` that the text cites, as in "Horn (1965)" or "(Kaiser & Rice, 1974)"."""
    return [entry for entry in WORKS if _is_cited(entry, text)]


def _is_cited(entry: str, text: str) -> bool:
    """Return whether the text has the entry's first author, closely followed by its year."""
    work = _FIRST_AUTHOR_AND_YEAR.match(entry)
    assert work
    return re.search(rf"\b{re.escape(work['author'])}\b{_BETWEEN}{work['year']}\b", text) is not None
