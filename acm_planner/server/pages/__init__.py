"""The pages for people: plain forms that work with no script, built only with `views.page.markup.tag`."""
