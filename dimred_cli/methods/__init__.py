"""The fits of each method, and the rules for k. A fit returns its warnings as values, and writes nothing."""
