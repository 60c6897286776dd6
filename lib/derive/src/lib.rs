//! `#[derive(Module)]`. The code that it writes only lists fields: the library's `nn::module` does the rest.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DeriveInput, Error, Fields, Generics, LitStr, Member, Result, Type, parse_quote};

/// Makes a struct or an enum a `Module`, which shows itself as a tree.
///
/// A field can have `#[module(skip)]`, `#[module(buffer)]` or `#[module(rename = "name")]`.
#[proc_macro_derive(Module, attributes(module))]
pub fn derive_module(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(expand).unwrap_or_else(Error::into_compile_error).into()
}

struct Field<'a> {
    member: Member,
    /// Its part of a key in the state dict.
    name: String,
    is_buffer: bool,
    kind: &'a Type,
}

fn expand(input: DeriveInput) -> Result<TokenStream> {
    let mut variants = Vec::new();
    match &input.data {
        Data::Struct(data) => variants.push((quote!(Self), kept_fields(&data.fields, false)?)),
        Data::Enum(data) => {
            for variant in &data.variants {
                let name = &variant.ident;
                variants.push((quote!(Self::#name), kept_fields(&variant.fields, true)?));
            }
        }
        Data::Union(_) => return Err(Error::new_spanned(&input.ident, "a union cannot be a Module")),
    }

    let support = quote!(::tensorbook::nn::member);
    let (mut outlines, mut visits) = (Vec::new(), Vec::new());
    for (path, fields) in &variants {
        let bindings: Vec<Ident> = (0..fields.len()).map(|at| format_ident!("__field{at}")).collect();
        let (members, names) =
            (fields.iter().map(|field| &field.member), fields.iter().map(|field| &field.name));
        let are_buffers = fields.iter().map(|field| field.is_buffer);
        let pattern = quote!(#path { #(#members: #bindings,)* .. });
        outlines.push(quote! {
            #pattern => #support::Outline::module(#support::Identity::of(self))
                #(.with(#names, #support::Probe(#bindings).outline(), #are_buffers))*
        });
        visits.push(quote!(#pattern => { #(#support::Probe(#bindings).visit_tensors(__visit);)* }));
    }

    let kinds = variants.iter().flat_map(|(_, fields)| fields).map(|field| field.kind.to_token_stream());
    let (name, generics) = (&input.ident, bounded(&input.generics, kinds.collect(), &support));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    Ok(quote! {
        #[automatically_derived]
        #[allow(unused)]
        impl #parameters #support::Member for #name #arguments #bounds {
            fn outline(&self) -> #support::Outline {
                use #support::NoMember as _;
                match self { #(#outlines,)* }
            }

            fn visit_tensors(&mut self, __visit: &mut dyn ::core::ops::FnMut(&mut ::tensorbook::Tensor)) {
                use #support::NoMember as _;
                match self { #(#visits)* }
            }
        }

        #[automatically_derived]
        impl #parameters ::tensorbook::nn::Module for #name #arguments #bounds {}

        #[automatically_derived]
        impl #parameters ::tensorbook::host::Show for #name #arguments #bounds {
            fn show(&self) -> ::tensorbook::host::Bundle {
                ::tensorbook::render::show_module(#support::Member::outline(self))
            }
        }
    })
}

fn kept_fields(fields: &Fields, in_enum: bool) -> Result<Vec<Field<'_>>> {
    let mut kept = Vec::<Field>::new();
    for (field, member) in fields.iter().zip(fields.members()) {
        let mut name = match &member {
            Member::Named(name) => name.unraw().to_string(),
            // A variant that only wraps a module adds nothing to its keys.
            Member::Unnamed(_) if in_enum && fields.len() == 1 => String::new(),
            Member::Unnamed(position) => position.index.to_string(),
        };
        let (mut is_skipped, mut is_buffer) = (false, false);
        for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("module")) {
            attribute.parse_nested_meta(|option| {
                match option.path.get_ident().map(Ident::to_string).as_deref() {
                    Some("skip") => is_skipped = true,
                    Some("buffer") => is_buffer = true,
                    Some("rename") => name = option.value()?.parse::<LitStr>()?.value(),
                    _ => return Err(option.error("expected `skip`, `buffer` or `rename = \"name\"`")),
                }
                Ok(())
            })?;
        }
        if is_skipped {
            continue;
        }
        if kept.iter().any(|earlier| earlier.name == name) {
            return Err(Error::new_spanned(field, format!("two fields would have the key `{name}`")));
        }
        kept.push(Field { member, name, is_buffer, kind: &field.ty });
    }
    Ok(kept)
}

/// Without a bound, a generic field would be passed over in silence, and its parameters never trained.
fn bounded(generics: &Generics, kinds: TokenStream, support: &TokenStream) -> Generics {
    let mut bounded = generics.clone();
    for parameter in generics.type_params() {
        let name = &parameter.ident;
        let mut declared = parameter.bounds.to_token_stream();
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if matches!(predicate.to_token_stream().into_iter().next(), Some(TokenTree::Ident(subject)) if subject == *name)
            {
                predicate.to_tokens(&mut declared);
            }
        }
        let is_closure = ["Fn", "FnMut", "FnOnce"].iter().any(|word| mentions(declared.clone(), word));
        if !is_closure && mentions(kinds.clone(), &name.to_string()) {
            bounded.make_where_clause().predicates.push(parse_quote!(#name: #support::Member));
        }
    }
    bounded
}

fn mentions(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => name == word,
        TokenTree::Group(group) => mentions(group.stream(), word),
        _ => false,
    })
}
