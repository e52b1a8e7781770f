package schema

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strings"
)

// source holds what reflection cannot tell about the document types, read from their Go files.
type source struct {
	// comments is keyed like rule.Spec and rule.Spec.When.
	comments map[string]string
	// constants holds the values of types such as rule.Drain.
	constants map[string][]string
}

func readSource(pkgDir string) (*source, error) {
	paths, err := filepath.Glob(filepath.Join(pkgDir, "*", "*.go"))
	if err != nil {
		return nil, err
	}
	s := &source{map[string]string{}, map[string][]string{}}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok {
				s.add(file.Name.Name+".", group)
			}
		}
	}
	return s, nil
}

func (s *source) add(prefix string, group *ast.GenDecl) {
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			name := prefix + spec.Name.Name
			s.comments[name] = group.Doc.Text()
			if structure, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					for _, fieldName := range field.Names {
						s.comments[name+"."+fieldName.Name] = field.Doc.Text()
					}
				}
			}
		case *ast.ValueSpec:
			kind, typed := spec.Type.(*ast.Ident)
			for _, value := range spec.Values {
				if literal, ok := value.(*ast.BasicLit); ok && typed {
					s.constants[prefix+kind.Name] = append(s.constants[prefix+kind.Name], strings.Trim(literal.Value, `"`))
				}
			}
		}
	}
}

// describe returns the comment on a type, or on one of its fields. Kubernetes' types have their own documentation.
func (s *source) describe(t reflect.Type, field *reflect.StructField) string {
	if field == nil {
		return strings.Join(strings.Fields(s.comments[nameOf(t)]), " ")
	}
	words := strings.Fields(s.comments[nameOf(t)+"."+field.Name])
	// A comment starts with the field's name in Go, which is not how a document spells it.
	if len(words) > 0 && words[0] == field.Name {
		words[0], _, _ = strings.Cut(field.Tag.Get("json"), ",")
	}
	return strings.Join(words, " ")
}
